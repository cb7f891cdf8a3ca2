// Datagrams between the game and the link. A portal is a UDP socket that stands in for one endpoint of the virtual
// LAN: what the game sends to it goes to that endpoint, and what comes from that endpoint is sent to the game from it.
#pragma once

#include "link.h"
#include "table.h"

// Enough for a game that searches a /24 on four ports. Past that, the one longest unused is closed.
enum { MAX_PORTALS = 1024 };

// What a portal stands for. A datagram's payload is all that passes through it, so the rest must be known from this.
struct path {
    enum transport transport;
    struct endpoint peer;
    uint16_t game_port;  // or 0 for any socket whose real port is the one that peers see
    uint8_t packet_type; // of IPX
    bool is_broadcast;   // of IPX, and known only of the game's own
};

struct portal {
    struct path path;
    uint32_t home;        // the address that it was meant to be on
    struct endpoint real; // and where it is
    _Alignas(8) uint64_t last_use;
};

// Every process of the game's can look a portal up. Only the owner of the link opens one.
struct portal_list {
    _Alignas(8) uint64_t uses;
    uint32_t count;
    struct portal all[MAX_PORTALS];
};

struct portals {
    const struct settings *settings;
    struct link *link;
    struct table *table;
    struct portal_list *list;
    struct os_socket sockets[MAX_PORTALS]; // in the list's order
    uint64_t reopen_deadline;
    unsigned dropped_no_receiver, dropped_undelivered;
    uint8_t buffer[RECEIVE_BYTES];
};

// The path between peer and a UDP socket that is really on one port and is known by another, or by the same.
static inline struct path udp_path(struct endpoint peer, uint16_t real_port, uint16_t shown_port) {
    return (struct path){TRANSPORT_UDP, peer, shown_port == real_port ? 0 : shown_port, 0, false};
}

// The portal through which a game socket on the address `local` uses path, or NULL if none can be opened.
struct portal *portals_get(struct portals *portals, struct path path, uint32_t local);
struct portal *portals_find(struct portals *portals, struct path path, uint32_t local); // opens none
struct portal *portals_at(struct portals *portals, struct endpoint real);               // or NULL

void portals_deliver(struct portals *portals, const struct datagram *datagram);

// This also opens those that an earlier owner left, at the same ports, since the game's sockets may be connected to
// them.
void portals_watch(struct portals *portals, struct watch *watch, uint64_t now);
void portals_close(struct portals *portals);

// Returns whether the game had sent anything.
bool portals_serve(struct portals *portals, uint64_t now);
