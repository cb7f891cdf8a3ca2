// Datagrams that wait for the program to take them. The oldest make room for the newest.
#pragma once

#include "../core/wire.h"

// Holds a burst of 1,000 datagrams of Ethernet's full size, with room to spare.
enum { INBOX_BYTES = 2 * 1024 * 1024 };

// A zeroed inbox is empty.
struct inbox {
    struct queue queue; // each struct datagram is followed by its payload
    uint64_t dropped;
};

void inbox_put(struct inbox *inbox, const struct datagram *datagram);

// Fails if there is none. The payload lasts until inbox_put or inbox_clear.
bool inbox_take(struct inbox *inbox, struct datagram *datagram);

void inbox_clear(struct inbox *inbox);
