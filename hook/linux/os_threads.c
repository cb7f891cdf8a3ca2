// The threads, clock and log of os.h.
#include "hook.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct job {
    void (*run)(void *context);
    void *context;
};

static void *run_job(void *given) {
    become_hook_thread();
    pthread_setname_np(pthread_self(), "lanyard");
    struct job job = *(struct job *)given;
    free(given);
    job.run(job.context);
    return NULL;
}

// The thread blocks every signal from its birth, so that all of them go to the game's threads.
bool os_spawn(void (*run)(void *context), void *context) {
    struct job *job = malloc(sizeof *job);
    if (!job)
        return false;
    *job = (struct job){run, context};
    sigset_t all, games;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &games);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_job, job);
    pthread_sigmask(SIG_SETMASK, &games, NULL);
    if (error)
        free(job);
    else
        pthread_detach(thread);
    errno = error;
    return !error;
}

static void *run_job_apart(void *given) {
    const struct job *job = given;
    become_hook_thread();
    REAL(syscall)(SYS_close_range, 0, UINT_MAX, CLOSE_RANGE_UNSHARE);
    job->run(job->context);
    return NULL;
}

void run_apart(void (*run)(void *context), void *context) {
    struct job job = {run, context};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_job_apart, &job) == 0)
        pthread_join(thread, NULL);
}

uint64_t os_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

// A game may have put a file of its own in the place of standard error, so that is written only if it is a terminal.
void os_log(const char *line) {
    os_lock();
    const char *launcher = member.tree->size ? NULL : platform_variable("LANYARD_CONTROL");
    if (member.tree->launcher.serial || (launcher && *launcher) || !isatty(STDERR_FILENO))
        member_log(&member, line);
    else
        dprintf(STDERR_FILENO, "lanyard: %s\n", line);
    os_unlock();
}
