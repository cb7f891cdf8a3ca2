// The membership, as far as relays are concerned. The link joins, stays joined, and hands its owner what peers send.
//
// With the extensions a membership outlives its connection, and the next is made before the last is broken. So there
// are up to three: the current one, a candidate that has yet to be welcomed, and one that is retiring.
#pragma once

#include "connection.h"
#include "search.h"

enum { LINK_CONNECTIONS = 3, LINK_SOCKETS = 2 * LINK_CONNECTIONS };

enum link_state {
    LINK_ENDED, // not started, refused, or left
    LINK_ACTIVE,
    LINK_LEAVING,
};

// The frame after a Welcome tells which it is.
enum dialect { DIALECT_UNKNOWN, DIALECT_PLAIN, DIALECT_EXTENDED };

// What the link asks of its owner. These may call link_send, but nothing else here.
struct link_owner {
    void *context;
    void (*deliver)(void *context, const struct message *message); // a new membership's Welcome, and all about peers
    void (*resumed)(void *context);
    void (*lost)(void *context); // the membership, and so all streams
};

struct link {
    struct link_owner owner;
    struct lanyard_status *status; // where the link tells of itself, in fewer states than it has
    enum link_state state;

    struct connection connections[LINK_CONNECTIONS];
    struct connection *current, *candidate; // or NULL
    bool is_confirmed;                      // the frame after the current connection's Welcome has come
    bool must_move;
    bool is_paused;

    struct search search;
    bool is_searching;
    char suspicion[LANYARD_TEXT_BYTES]; // of a server in this round whose identity was wrong
    bool has_hope;                      // another in this round answered, and failed for some passing reason

    enum dialect dialect;
    uint32_t max_streams;
    uint32_t udp_token; // which tells the membership from one with the same id on a server that was set up anew
    uint8_t secret[WIRE_MAX_SECRET];
    size_t secret_size;
    uint64_t lapses_at; // while there is no current connection: when a resume stops being likely

    struct drops drops;
    uint8_t buffer[RECEIVE_BYTES];
};

// The seed spreads clients' retries apart.
void link_init(struct link *link, struct link_owner owner, const struct settings *settings,
               struct lanyard_status *status, uint32_t seed);

// Sets a link that has ended to joining.
void link_start(struct link *link);

// Whether there is a membership, though it may be between two relays.
bool link_is_member(const struct link *link);
bool link_is_resuming(const struct link *link);

// Sends a datagram or a stream's frame. Without a relay, the message is dropped.
void link_send(struct link *link, const struct message *message, uint64_t now);

// Whether stream data would go out soon.
bool link_has_room(const struct link *link);

// Says whether to stop reading the connection.
void link_pause(struct link *link, bool paused, uint64_t now);

// Whether all has been sent, and no resume is needed before a relay can be told of a Leave.
bool link_may_leave(const struct link *link);

// Ends the link, after what has been sent so far.
void link_leave(struct link *link, uint64_t now);

// The steps of a turn.
void link_advance(struct link *link, uint64_t now);
void link_watch(struct link *link, struct watch *watch);
void link_serve(struct link *link, uint64_t now);
