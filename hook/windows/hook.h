// What the files of the Windows hook share.
#pragma once

#include "base.h"

#include "../glue/platform.h"
#include "../glue/target.h"

#include <stdio.h>

extern HMODULE hook_module;

// Windows may call hooked functions on behalf of the hook's own threads, which must never wait for themselves.
bool is_hook_thread(void);

// Like calls_own_address, but in network byte order, and keeping the last error.
bool own_address(IN_ADDR *address, IN_ADDR *netmask);

// Each API family lists its hooks in a table that ends with a zeroed entry. The hook's own imports are never patched,
// so a replacement calls the real function by its name.
struct hook {
    const char *module, *name;
    void (*replacement)(void);
};

#define HOOK(module, name)                                                                                             \
    { module, #name, (void (*)(void))hook_##name }

// The tables of the calls that take a socket, and of those that ask about the network. Each list ends with NULL.
extern const struct hook *const socket_tables[], *const query_tables[];

// Sends every call of the listed functions to their replacements. Each list ends with NULL.
void patch_process(HMODULE self, const struct hook *const *const lists[]);

// WSAIoctl, for every code that is not a question about the network.
int socket_ioctl(SOCKET s, DWORD code, void *input, DWORD input_size, void *output, DWORD output_size, DWORD *returned,
                 WSAOVERLAPPED *overlapped, LPWSAOVERLAPPED_COMPLETION_ROUTINE routine);

// Tells the core of the sockets that a running game has already. Call it before the hook has any of its own.
void adopt_sockets(void);

// The first two are safe under the loader lock. The last is for the hook's thread, once it is the owner.
void os_init(void);
struct tree *map_tree(void);
bool os_start_sockets(void);

// Of the tree that is mapped.
extern char tree_name[TREE_NAME_BYTES];

// After this, nothing may call the core or log.
void unmap_tree(struct tree *tree);

// Keeps the tree for as long as a child lives, since every other process may end before the child has mapped it.
void bequeath_tree(HANDLE child);

// The hooks of the calls that start programs, and what must come before they are patched in.
extern const struct hook child_hooks[];
void children_init(void);

// These take an environment block as CreateProcess does. The second needs one, and its result is the caller's to free.
bool names_another_tree(const void *block, bool is_wide);
void *environment_with_tree(const void *block, bool is_wide);

// Unlike inet_ntoa, this leaves alone the buffer that the game's last call of that returned.
enum { MAX_DOTTED = sizeof "255.255.255.255" };
static inline void dotted_form(IN_ADDR address, char text[MAX_DOTTED]) {
    snprintf(text, MAX_DOTTED, ADDRESS_FORMAT, ADDRESS_BYTES((uint32_t)ntohl(address.s_addr)));
}
