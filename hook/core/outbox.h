// Frames that wait for the TCP connection to the relay. Control frames go first, then datagrams, then stream data.
#pragma once

#include "wire.h"

enum {
    // Twice the burst that must arrive whole, which leaves room for the framing of small datagrams.
    OUTBOX_DATAGRAM_BYTES = 512 * 1024,
    // By then a game has sent newer state, or sent the same again.
    OUTBOX_DATAGRAM_MS = 1000,
};

struct outbox {
    struct queue control;
    struct queue datagrams; // each frame follows the uint64_t time at which it was queued
    struct queue streams;
    struct queue sending; // frames whose order is settled
    unsigned dropped_stale, dropped_overflow;
};

// Fails only if memory has run out.
bool outbox_put(struct outbox *outbox, const struct message *message, uint64_t now);

// The bytes to write next, which are empty when nothing waits. Report how many were written with outbox_sent.
struct bytes outbox_next(struct outbox *outbox, uint64_t now);
void outbox_sent(struct outbox *outbox, size_t size);

bool outbox_is_empty(const struct outbox *outbox);
void outbox_clear(struct outbox *outbox);
