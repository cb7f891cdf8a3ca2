// A game's membership of a network: the link, the translation table, and the sockets between them.
//
// A datagram's way out: the game calls sendto, and calls.c swaps the address for a portal's. The system delivers it
// there, portals.c gives it to link.c, and connection.c sends it to the relay, over UDP by flow.c or over TCP by
// carrier.c. On the way in, portals.c sends it from the sender's portal to the game's socket, and when the game calls
// recvfrom, calls_shown.c swaps the address back. A stream's bytes pass through streams.c and tunnels.c instead.
#pragma once

#include "ports.h"
#include "streams.h"
#include "tree.h"

enum { MEMBER_NAME_BYTES = LANYARD_TEXT_BYTES };

// One process's part in it.
struct member {
    struct tree *tree;
    struct settings *settings; // these three are in the tree
    struct lanyard_status *status;
    struct table *table;

    uint32_t place;
    struct claims claims;
    void (*write_log)(const char *line); // to the file beside Config.yml, or NULL
    uint64_t address_deadline;
    uint32_t deadline_is_for; // the count of state changes and handovers

    bool is_owner; // the rest is at work only then
    struct link link;
    struct portals portals;
    struct tunnels tunnels;
    struct streams streams;
    struct control control;
    struct watch watch;
    uint64_t swept_at, dropped;
    enum { MEMBER_STAYING, MEMBER_LEAVING, MEMBER_PARTING } exit; // parting is from the launcher
    uint64_t exit_at;
};

// Connects the parts of a zeroed member. This calls nothing.
void member_init(struct member *member, struct tree *tree, uint32_t seed);

// Call the next five under the lock. The first gives the process a place that the system says is free, and the second
// gives it the link, once the system says that no other has it.
void member_enter(struct member *member, uint32_t place);
void member_take_over(struct member *member);

// Leaves the present network, and joins the one in the settings if that is wanted.
void member_rejoin(struct member *member, bool wanted);

// Has this process log as the settings say.
void member_configure_log(const struct member *member);

// Passes a line to the launcher, or keeps it, if there is room, for one that may come.
void member_log(struct member *member, const char *line);

// Waits for something to happen and deals with it. The owner's thread calls this, under the lock, while it is true.
bool member_turn(struct member *member);

// Whether a member, this one included, has the address, and its name in UTF-8. Call it without the lock.
bool member_peer(struct member *member, uint32_t address, char name[MEMBER_NAME_BYTES]);

// The latest round trip to the relay, or 0 before the first is measured. Call it without the lock.
uint32_t member_round_trip_ms(struct member *member);

// For a process that is exiting. The owner sends what the game has sent so far and leaves the network, blocking for
// as long as peers keep taking those bytes. Call it without the lock.
void member_leave(struct member *member);
