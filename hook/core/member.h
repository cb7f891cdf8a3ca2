// A game's membership of a network: the link, the translation table, and the sockets between them.
//
// A datagram's way out: the game calls sendto, and calls.c swaps the address for a portal's. The system delivers it
// there, portals.c gives it to link.c, and carrier.c sends it to the relay. On the way in, portals.c sends it from the
// sender's portal to the game's socket, and when the game calls recvfrom, calls.c swaps the address back.
#pragma once

#include "carrier.h"
#include "portals.h"
#include "streams.h"

// A relay's default limit is 64. Peers past this are reachable all the same, but go unnamed.
enum { MEMBER_PEERS = 256 };

// With the terminator. A longer name is cut between two characters.
enum { MEMBER_NAME_BYTES = 256 };

struct peer {
    uint32_t client_id, address;
    char name[MEMBER_NAME_BYTES];
};

struct member {
    struct settings settings;
    struct table table;
    struct link link;
    struct carrier carrier;
    struct portals portals;
    struct streams streams;
    struct watch watch;

    struct peer peers[MEMBER_PEERS];
    size_t peer_count;

    uint64_t address_deadline; // 0 until the game first waits for its address
    bool leaving;
};

// The member must be zeroed. This neither blocks nor calls the system.
void member_init(struct member *member, const struct settings *settings, uint32_t seed);

// Waits for something to happen and deals with it. The hook's thread calls this, under the lock, while it is true.
bool member_turn(struct member *member);

// Whether a member, this one included, has the address, and its name in UTF-8. Call it without the lock.
bool member_peer(struct member *member, uint32_t address, char name[MEMBER_NAME_BYTES]);

// The latest round trip to the relay, or 0 before the first is measured. Call it without the lock.
uint32_t member_round_trip_ms(struct member *member);

// Sends what the game has sent so far and leaves the network, blocking briefly. Call it without the lock.
void member_leave(struct member *member);
