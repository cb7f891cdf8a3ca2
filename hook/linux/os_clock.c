// The clock of os.h.
#include "../core/os.h"

#include <time.h>

static uint64_t milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t os_now(void) {
    static uint64_t booted;
    if (!booted)
        booted = milliseconds(CLOCK_REALTIME) - milliseconds(CLOCK_MONOTONIC);
    return booted + milliseconds(CLOCK_MONOTONIC);
}
