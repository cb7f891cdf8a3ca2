// What the hook and the client library share on Linux: os_clock.c, os_sockets.c and os_trust.c.
#pragma once

#include "../glue/own_sockets.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

// Each of the two defines the next three, and platform_variable. The hook moves its descriptors out of the game's way,
// and the game cannot close them.
enum keeping { KEPT_UNTIL_FORK = 1, KEPT_UNTIL_EXEC };
int keep(int descriptor, enum keeping keeping); // passes -1 on
void close_kept(int descriptor);

// Runs a function that opens descriptors. A game could close those and use them again meanwhile, so the hook gives it a
// table of its own, and does not run it if no thread can be started.
void run_apart(void (*run)(void *context), void *context);

// os_sockets.c
int socket_option(int descriptor, int level, int name); // or 0
void set_own_option(const struct os_socket *socket, int level, int name, int value);
bool adopt_own(struct os_socket *socket, int descriptor, enum transport transport);

static inline int descriptor_of(const struct os_socket *socket) {
    return (int)socket->handle;
}

// As pthread_create. The thread blocks every signal from its birth, so that all of them go to the game's threads.
static inline int start_thread(pthread_t *thread, void *(*run)(void *context), void *context) {
    sigset_t all, games;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &games);
    int error = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &games, NULL);
    return error;
}
