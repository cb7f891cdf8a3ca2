// The lock, clock and log of os.h, with nothing that Windows XP lacks.
#include "hook.h"

#include <string.h>

static CRITICAL_SECTION lock;
static HANDLE log_file = INVALID_HANDLE_VALUE;

// XP has no condition variables, so each waiting thread lists an event of its own.
static struct waiter {
    HANDLE event;
    struct waiter *next;
} * waiters;

void os_init(const wchar_t *log_path) {
    InitializeCriticalSection(&lock);
    if (log_path)
        log_file = CreateFileW(log_path, GENERIC_WRITE, FILE_SHARE_READ, NULL, CREATE_ALWAYS, 0, NULL);
}

void os_lock(void) {
    EnterCriticalSection(&lock);
}

void os_unlock(void) {
    LeaveCriticalSection(&lock);
}

void os_await(uint64_t deadline) {
    uint64_t now = os_now();
    DWORD timeout = deadline > now ? (DWORD)earlier(deadline - now, INFINITE) : 0;
    struct waiter self = {CreateEventW(NULL, FALSE, FALSE, NULL), waiters};
    waiters = &self;
    os_unlock();
    if (WaitForSingleObject(self.event, timeout) == WAIT_FAILED)
        Sleep(timeout);
    os_lock();
    struct waiter **link = &waiters;
    while (*link != &self)
        link = &(*link)->next;
    *link = self.next;
    CloseHandle(self.event);
}

void os_notify(void) {
    for (const struct waiter *waiter = waiters; waiter; waiter = waiter->next)
        SetEvent(waiter->event);
}

uint64_t os_now(void) {
    static uint64_t now; // its low half is the last tick count, which wraps after 49 days
    now += (DWORD)(GetTickCount() - (DWORD)now);
    return now;
}

void os_log(const char *line) {
    DWORD written;
    if (log_file != INVALID_HANDLE_VALUE)
        KEEPING_ERROR(WriteFile(log_file, line, (DWORD)strlen(line), &written, NULL));
}
