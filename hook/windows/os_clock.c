// The clock of os.h.
#include "base.h"

uint64_t os_now(void) {
    static uint64_t now; // its low half is the last tick count, which wraps after 49 days
    now += (DWORD)(GetTickCount() - (DWORD)now);
    return now;
}
