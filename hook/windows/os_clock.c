// The clock of os.h.
#include "base.h"

// Windows counts from 1601, which is a whole number of days before 1970, and so as good for os.h.
static uint64_t calendar(void) {
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return ((uint64_t)now.dwHighDateTime << 32 | now.dwLowDateTime) / 10000;
}

uint64_t os_now(void) {
    static uint64_t now;
    static DWORD last; // the tick count, which wraps after 49 days
    DWORD ticks = GetTickCount();
    now = now ? now + (DWORD)(ticks - last) : calendar();
    last = ticks;
    return now;
}
