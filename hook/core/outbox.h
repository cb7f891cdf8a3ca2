// Frames that wait for the TCP connection to the relay. Control frames go first, then datagrams, then stream data.
#pragma once

#include "drops.h"
#include "wire.h"

enum {
    // Holds a burst of 1,000 datagrams of Ethernet's full size, with room to spare.
    OUTBOX_DATAGRAM_BYTES = 2 * 1024 * 1024,
    // By then a game has sent newer state, or sent the same again.
    OUTBOX_DATAGRAM_MS = 1000,
};

struct outbox {
    struct queue control;
    struct queue datagrams; // each frame follows the uint64_t time at which it was queued
    struct queue streams;
    struct queue sending; // frames whose order is settled
    struct drops *drops;

    // Of the datagrams that have waited long since their queue last ran empty.
    uint64_t late_since, late_count, late_bytes;
    uint64_t shed_at;
};

// Fails only if memory has run out.
bool outbox_put(struct outbox *outbox, const struct message *message, uint64_t now);

// The bytes to write next, which are none when nothing waits. Pop what has been written.
struct queue *outbox_next(struct outbox *outbox, uint64_t now);

bool outbox_is_empty(const struct outbox *outbox);
void outbox_clear(struct outbox *outbox);
