// The network's side of the member's streams. A tunnel is a stream's end and its way to the peer: segments, or through
// a relay without the extensions what plain.h makes of them. It outlives the game's socket until the peer has it all.
#pragma once

#include "end.h"
#include "link.h"

enum {
    MAX_STREAMS = 256,                       // a relay's default limit for one client
    TUNNEL_WINDOW = 1024 * 1024,             // which each starts with
    TUNNELS_SPARE_WINDOW = 16 * 1024 * 1024, // by which all of them together may grow
    // Version 1 has no window, so all that slows a sender is not reading the link, which holds up every stream.
    // That begins once this much waits for the game.
    TUNNELS_BACKLOG_BYTES = 8 * 1024 * 1024,
};

struct tunnel {
    struct tunnel *next;
    struct envelope envelope;
    struct end end;
    bool is_released;
    bool is_lost; // with the membership that it belonged to
};

struct tunnels {
    struct link *link;
    struct tunnel *first;
    uint32_t last_id;
    uint64_t spare_window;
    uint64_t progress_at; // when a peer last took bytes, or was given a new way to

    struct envelope openings[MAX_STREAMS]; // the latest of peers', in a ring, so that a late copy opens nothing
    size_t opening_count;
};

// Returns NULL if there is no membership, or no room for another stream. The opening waits for a relay if it must.
struct tunnel *tunnels_open(struct tunnels *tunnels, struct endpoint peer, uint16_t local_port, uint64_t now);

// Takes any frame from the relay, and returns the tunnel that a peer has opened with it, if any.
struct tunnel *tunnels_deliver(struct tunnels *tunnels, const struct message *message, uint64_t now);

// Every tunnel from those two is given back with this, once its end has been closed or reset.
void tunnel_release(struct tunnel *tunnel);

// Whether more of the game's bytes should be taken. A slow link or a slow reader thus slows the game's sends.
bool tunnel_has_room(const struct tunnel *tunnel);

// Sends what is due, and forgets the tunnels that are done.
void tunnels_speak(struct tunnels *tunnels, uint64_t now);
void tunnels_watch(const struct tunnels *tunnels, struct watch *watch);

// Whether peers have yet to acknowledge any.
bool tunnels_hold_bytes(const struct tunnels *tunnels);

// Whether the link should be left unread until the game has caught up.
bool tunnels_are_backed_up(const struct tunnels *tunnels);

void tunnels_orphan(struct tunnels *tunnels, uint32_t peer_id, uint64_t now); // that member has left
void tunnels_resume(struct tunnels *tunnels, uint64_t now);
void tunnels_part(struct tunnels *tunnels, uint64_t now); // tells peers that this member is about to leave
void tunnels_lose(struct tunnels *tunnels);               // the membership has ended
