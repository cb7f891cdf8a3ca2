// The threads, lock and log of os.h, with nothing that Windows XP lacks.
#include "hook.h"

#include <stdlib.h>

static CRITICAL_SECTION lock;
static DWORD own_thread_slot;

void os_init(void) {
    InitializeCriticalSection(&lock);
    own_thread_slot = TlsAlloc();
}

bool is_hook_thread(void) {
    bool is_own;
    KEEPING_ERROR(is_own = TlsGetValue(own_thread_slot) != NULL);
    return is_own;
}

struct job {
    void (*run)(void *context);
    void *context;
};

static DWORD WINAPI run_job(void *given) {
    struct job job = *(struct job *)given;
    free(given);
    TlsSetValue(own_thread_slot, &job);
    job.run(job.context);
    return 0;
}

bool os_spawn(void (*run)(void *context), void *context) {
    struct job *job = malloc(sizeof *job);
    if (!job)
        return false;
    *job = (struct job){run, context};
    HANDLE thread = CreateThread(NULL, 0, run_job, job, 0, NULL);
    if (thread)
        CloseHandle(thread);
    else
        free(job);
    return thread != NULL;
}

void platform_lock(void) {
    EnterCriticalSection(&lock);
}

void platform_unlock(void) {
    LeaveCriticalSection(&lock);
}

void os_log(const char *line) {
    KEEPING_ERROR(os_lock(); member_log(&member, line); os_unlock());
}
