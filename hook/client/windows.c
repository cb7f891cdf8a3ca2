// The library's lock and threads on Windows, from Vista on.
#include "../windows/base.h"

#include "../core/clock.h"
#include "system.h"

static SRWLOCK lock = SRWLOCK_INIT;
static CONDITION_VARIABLE news = CONDITION_VARIABLE_INIT;

void os_lock(void) {
    AcquireSRWLockExclusive(&lock);
}

void os_unlock(void) {
    ReleaseSRWLockExclusive(&lock);
}

void os_await(uint64_t deadline) {
    uint64_t now = os_now();
    SleepConditionVariableSRW(&news, &lock, deadline > now ? (DWORD)earlier(deadline - now, INT32_MAX) : 0, 0);
}

void os_notify(void) {
    WakeAllConditionVariable(&news);
}

static DWORD WINAPI run_job(void *job) {
    threads_run(job);
    return 0;
}

// After a close from a callback nobody waits for the threads, so their code must stay even if the DLL is freed.
bool system_start_thread(struct job *job, uintptr_t *thread) {
    DWORD pinning = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    GetModuleHandleExW(pinning, (void *)&lock, &(HMODULE){0});
    *thread = (uintptr_t)CreateThread(NULL, 0, run_job, job, 0, NULL);
    return *thread != 0;
}

void system_join_thread(uintptr_t thread) {
    WaitForSingleObject((HANDLE)thread, INFINITE);
    CloseHandle((HANDLE)thread);
}

uintptr_t system_this_thread(void) {
    return GetCurrentThreadId();
}

bool system_start_sockets(void) {
    os_start_random();
    return os_start_winsock();
}

void system_stop_sockets(void) {
    WSACleanup();
}
