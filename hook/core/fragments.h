// Puts a datagram together again from the Fragments in which it came over UDP.
#pragma once

#include "drops.h"
#include "wire.h"

// A relay's core sends a datagram's pieces in a row, so this many overlap only if several cores do so at once.
enum { FRAGMENTS_DATAGRAMS = 4 };

struct assembly {
    uint32_t id;
    uint8_t count;
    uint64_t missing; // a bit for each piece; none if the assembly is free
    uint64_t began_at;
    struct queue message; // its type and body
};

struct fragments {
    struct assembly all[FRAGMENTS_DATAGRAMS];
    struct drops *drops;
};

// Returns whether this piece completes a Datagram, which then lasts until the next call.
bool fragments_add(struct fragments *fragments, struct fragment fragment, struct message *whole, uint64_t now);

// Drops the datagrams whose pieces are overdue, and frees what is not in use. At NEVER, that is everything.
void fragments_expire(struct fragments *fragments, uint64_t now);
