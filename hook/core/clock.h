// Times are milliseconds on any steady clock.
#pragma once

#include <stdint.h>

#define NEVER UINT64_MAX

static inline uint64_t earlier(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}
