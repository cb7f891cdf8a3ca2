#include "flight.h"

#include "wire.h"

enum {
    LEAST_BYTES = 2 * WIRE_MAX_SEGMENT_DATA, // so that one segment can travel while the other is acknowledged
    LEAST_QUEUE_MS = 25,  // covers the jitter of a home's link, and is too short for a player to mind
    REMEASURE_MS = 10000, // how long the quickest round trip is believed
};

void flight_init(struct flight *flight, uint64_t now) {
    *flight =
        (struct flight){(uint64_t)2 * LEAST_BYTES, .quickest = NEVER, .period = now / REMEASURE_MS, .timed_at = NEVER};
}

// Segments that leave together are timed as one.
void flight_sent(struct flight *flight, uint64_t from, uint64_t to, uint64_t now) {
    if (now > flight->timed_at)
        return;
    flight->timed_at = now;
    flight->timed_from = from;
    flight->timed_to = to;
}

void flight_acknowledged(struct flight *flight, uint64_t offset, uint64_t now) {
    uint64_t limit = later(flight->limit, flight->resume);
    if (now / REMEASURE_MS != flight->period) {
        // The way may have changed. Only an empty queue shows how, so all streams let theirs drain at the same moment.
        flight_init(flight, now);
        flight->limit = LEAST_BYTES;
        flight->resume = limit / 2;
    }
    if (flight->timed_at == NEVER || offset < flight->timed_to)
        return;
    uint64_t trip = later(now - flight->timed_at, 1);
    flight->timed_at = NEVER;
    flight->resume = 0;
    flight->quickest = earlier(flight->quickest, trip);
    uint64_t wanted = flight->quickest + later(LEAST_QUEUE_MS, flight->quickest / 2);
    uint64_t fitting = (flight->timed_to - flight->timed_from) * wanted / trip;
    if (trip <= wanted) // never less, as the writer may have had little to send
        flight->limit = earlier(later(limit, fitting), FLIGHT_MOST_BYTES);
    else
        flight->limit = later(earlier(limit, fitting), later(limit / 2, LEAST_BYTES));
}

void flight_lost(struct flight *flight) {
    flight->timed_at = NEVER;
}
