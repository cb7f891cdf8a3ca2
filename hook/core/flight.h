// Bounds a stream's bytes that are sent and not yet acknowledged, to what the way holds and a short queue. Any more
// would only wait in some buffer, ahead of the next message and of whatever else shares the link.
//
// One round trip is timed after another. What was under way, divided by that time, is the rate of the way.
#pragma once

#include "clock.h"

// Keeps 400 Mbit/s going over a round trip of 100 ms.
enum { FLIGHT_MOST_BYTES = 8 * 1024 * 1024 };

struct flight {
    uint64_t limit;
    uint64_t resume;   // the limit to go on with, once quickest is known
    uint64_t quickest; // NEVER while unknown
    uint64_t period;   // of the clock, in which quickest was measured
    uint64_t timed_at; // NEVER while nothing is being timed
    uint64_t timed_from, timed_to;
};

void flight_init(struct flight *flight, uint64_t now);

// The bytes between these offsets are now under way.
void flight_sent(struct flight *flight, uint64_t from, uint64_t to, uint64_t now);
void flight_acknowledged(struct flight *flight, uint64_t offset, uint64_t now);

// What is under way will be sent again.
void flight_lost(struct flight *flight);
