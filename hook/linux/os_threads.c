// The threads and log of os.h.
#include "hook.h"

#include <limits.h>
#include <pthread.h>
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

bool os_spawn(void (*run)(void *context), void *context) {
    struct job *job = malloc(sizeof *job);
    if (!job)
        return false;
    *job = (struct job){run, context};
    pthread_t thread;
    int error = start_thread(&thread, run_job, job);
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

// A game may have put a file of its own in the place of standard error, so that is written only if it is a terminal.
void os_log(const char *line) {
    os_lock();
    const char *launcher = member.tree->size ? NULL : platform_variable("LANYARD_LAUNCHER");
    if (member.tree->launcher.serial || (launcher && *launcher) || !isatty(STDERR_FILENO))
        member_log(&member, line);
    else
        dprintf(STDERR_FILENO, "lanyard: %s\n", line);
    os_unlock();
}
