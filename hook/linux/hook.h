// What the files of the Linux hook share.
#pragma once

#include "../glue/platform.h"
#include "../glue/target.h"
#include "base.h"

#include <stdatomic.h>

// A function that takes the place of the C library's. Nothing else is exported, but lanyard_hook.
#define INTERPOSED __attribute__((visibility("default")))

// The C library's function of that name, or another preloaded library's. The hook's own calls of an interposed function
// may also go straight to its name: they pass through, since the thread is inside the hook.
#define REAL(name)                                                                                                     \
    ({                                                                                                                 \
        static struct real real_slot                                                                                   \
            __attribute__((section("lanyard_reals"), aligned(sizeof(void *)))) = {#name, NULL};                        \
        (__typeof__(&(name)))find_real(&real_slot);                                                                    \
    })
struct real {
    const char *name;
    void *_Atomic function;
};
void *find_real(struct real *real);

// Runs a statement inside the hook, unless the call is not the game's to be hooked, and says whether it did. The first
// starts the hook's work in this process if need be. Both keep errno, and put off signals and cancellation.
#define HOOKED(statement) HOOKED_IF(hook_enter(true), statement)
#define HOOKED_IF_STARTED(statement) HOOKED_IF(hook_enter(false), statement)

#define HOOKED_IF(entered, statement)                                                                                  \
    ({                                                                                                                 \
        bool is_hooked = entered;                                                                                      \
        if (is_hooked) {                                                                                               \
            statement;                                                                                                 \
            hook_leave();                                                                                              \
        }                                                                                                              \
        is_hooked;                                                                                                     \
    })
bool hook_enter(bool starts);
void hook_leave(void);

static inline int fail(int error) {
    errno = error;
    return -1;
}

// main.c. Whether this is the process that the hook's memory belongs to, and not a child of vfork that borrows it.
bool is_own_process(void);
void become_hook_thread(void);

// tree.c. No other process uses a new tree until attach has returned.
extern char tree_name[TREE_NAME_BYTES];
struct tree *map_tree(bool (*attach)(struct tree *tree));
void remove_tree(void);
bool has_owner(void);
void give_up_ownership(void);

// descriptors.c
void close_kept_after_fork(void);

// Calls visit, if it is not NULL, for each IP socket of the game's, and says whether there was any.
bool each_socket(void (*visit)(int descriptor));

// exec.c: notes how this process was hooked, so that its children can be.
void remember_environment(void);

// files.c: the library's own path, or NULL.
const char *library_path(void);

// os_game_sockets.c
bool os_start_sockets(void);
void os_forget_sockets(void);

// ping.c. The second returns the size of a request for the virtual LAN, which it has dealt with, or else 0.
bool is_ping_socket(int descriptor);
size_t send_ping(int descriptor, const struct msghdr *message);
router connect_ping;

// sockets.c. Asks route about the game's address, and fills in what the real call must be given. If that must fail,
// this sets errno.
bool aim(struct target *target, router *route, int descriptor, const struct sockaddr *address, socklen_t size);

// Gives the game an address as the kernel would: as much as fits in its room, and the whole size.
void give_address(const void *address, socklen_t size, void *to, socklen_t *room);
