// The library's lock and threads on Linux.
#include "../linux/base.h"

#include "../glue/platform.h"
#include "system.h"

#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;

void os_lock(void) {
    pthread_mutex_lock(&lock);
}

void os_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void os_await(uint64_t deadline) {
    uint64_t now = os_now();
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    uint64_t nanoseconds = (uint64_t)until.tv_nsec + earlier(later(deadline, now) - now, INT32_MAX) * 1000000;
    until.tv_sec += (time_t)(nanoseconds / 1000000000);
    until.tv_nsec = (long)(nanoseconds % 1000000000);
    pthread_cond_clockwait(&news, &lock, CLOCK_MONOTONIC, &until);
}

void os_notify(void) {
    pthread_cond_broadcast(&news);
}

static void *run_job(void *job) {
    pthread_setname_np(pthread_self(), "lanyard");
    threads_run(job);
    return NULL;
}

bool system_start_thread(struct job *job, uintptr_t *thread) {
    pthread_t started = 0;
    int error = start_thread(&started, run_job, job);
    *thread = started;
    return !error;
}

void system_join_thread(uintptr_t thread) {
    pthread_join(thread, NULL);
}

uintptr_t system_this_thread(void) {
    return pthread_self();
}

// Linux's sockets need no setting up, and a program that links the library can be trusted with its descriptors.
bool system_start_sockets(void) {
    return true;
}

void system_stop_sockets(void) {
}

int keep(int descriptor, enum keeping keeping) {
    (void)keeping;
    return descriptor;
}

void close_kept(int descriptor) {
    close(descriptor);
}

void run_apart(void (*run)(void *context), void *context) {
    run(context);
}

const char *platform_variable(const char *name) {
    return getenv(name);
}
