// Datagrams that were dropped between the game and the relay, by reason. member.c has the words for each.
#pragma once

#include <stdint.h>

struct drops {
    unsigned offline, oversize, unsent, stale, overflow; // on the way out
    unsigned forged, replayed, incomplete;               // on the way in
};

static inline uint64_t drops_total(const struct drops *drops) {
    return (uint64_t)drops->offline + drops->oversize + drops->unsent + drops->stale + drops->overflow + drops->forged +
           drops->replayed + drops->incomplete;
}
