#include "threads.h"

#include "../core/os.h"
#include "system.h"

#include <stdlib.h>

struct job {
    void (*run)(void *context);
    void *context;
    uintptr_t thread;
};

static unsigned running;

// Each thread joins the one that ended before it, so to join this one is to join them all.
static struct job *last_ended;

bool os_spawn(void (*run)(void *context), void *context) {
    struct job *job = malloc(sizeof *job);
    if (!job)
        return false;
    *job = (struct job){.run = run, .context = context};
    if (!system_start_thread(job, &job->thread)) {
        free(job);
        return false;
    }
    running++;
    return true;
}

static void join(struct job *job) {
    if (job)
        system_join_thread(job->thread);
    free(job);
}

void threads_run(struct job *job) {
    job->run(job->context);
    os_lock();
    struct job *previous = last_ended;
    last_ended = job;
    running--;
    os_notify();
    os_unlock();
    join(previous);
}

bool threads_are_running(void) {
    return running > 0;
}

void threads_join_ended(void) {
    struct job *ended = last_ended;
    last_ended = NULL;
    os_unlock();
    join(ended);
    os_lock();
}
