// One connection to one relay, from dialling to closing. It greets the relay, keeps itself alive, and chooses between
// its two sockets for datagrams. What the frames mean for the membership is link.h's affair.
#pragma once

#include "carrier.h"
#include "flow.h"

// A relay that has stopped answering does not keep a game from exiting.
enum { CONNECTION_LEAVE_MS = 1000 };

enum connection_state {
    CONNECTION_CLOSED,
    CONNECTION_DIALING,
    CONNECTION_GREETING, // until the Welcome
    CONNECTION_JOINED,
    CONNECTION_RETIRING, // another has taken its place, and only datagrams that were under way still count
    CONNECTION_LEAVING,  // Leave is sent, and the relay has yet to close
};

struct connection {
    struct lanyard_status *status;
    enum connection_state state;
    uint64_t deadline; // of the present state
    bool is_urgent;    // a resume is at stake, so a slow relay soon gives way to the next
    uint64_t joined_at, heard_at, ping_at;
    bool on_udp;
    struct carrier carrier;
    struct flow flow;
};

void connection_init(struct connection *connection, const struct settings *settings, struct lanyard_status *status,
                     struct drops *drops);

// The secret is that of the membership to resume, or empty.
void connection_dial(struct connection *connection, const struct os_address *address, struct bytes secret,
                     bool is_urgent, uint64_t now);

// The link calls these two when it accepts the frames.
void connection_join(struct connection *connection, const struct welcome *welcome, uint64_t now);
void connection_extend(struct connection *connection, const struct extensions *extensions, uint64_t now);

void connection_retire(struct connection *connection, uint64_t now);
void connection_leave(struct connection *connection, uint64_t now); // closes it, if the relay has had no Hello
void connection_close(struct connection *connection);

// Why the connection must be closed, or NULL. Any call here may bring that about.
const char *connection_failure(const struct connection *connection);

// Says whether to stop reading, in which case silence is not the relay's fault.
void connection_pause(struct connection *connection, bool paused, uint64_t now);

void connection_send(struct connection *connection, const struct message *message, uint64_t now);

// The steps of a turn. After the third, take what has come with connection_next, and with flow_receive.
void connection_advance(struct connection *connection, uint64_t now);
void connection_watch(struct connection *connection, struct watch *watch);
void connection_serve(struct connection *connection, uint8_t buffer[RECEIVE_BYTES], uint64_t now);
bool connection_next(struct connection *connection, struct message *message, uint64_t now);
