#include "connection.h"

#include "log.h"

#include <string.h>

enum {
    // These four are the timers that version 1 servers expect of a client.
    CONNECT_MS = 5000,
    WELCOME_MS = 10000,
    PING_MS = 10000,
    SILENCE_MS = 30000,

    URGENT_CONNECT_MS = 1000,
    URGENT_WELCOME_MS = 3000, // a resume that is too late becomes a join, for which a relay may need 2.5 s
    RETIREMENT_MS = 2000,
};

static void enter(struct connection *connection, enum connection_state state, uint64_t deadline) {
    connection->state = state;
    connection->deadline = deadline;
}

void connection_init(struct connection *connection, const struct settings *settings, struct lanyard_status *status,
                     struct drops *drops) {
    *connection = (struct connection){.status = status, .deadline = NEVER};
    carrier_init(&connection->carrier, settings, drops);
    flow_init(&connection->flow, drops);
}

void connection_dial(struct connection *connection, const struct os_address *address, struct bytes secret,
                     bool is_urgent, uint64_t now) {
    const struct settings *settings = connection->carrier.settings;
    struct hello hello = {.version = WIRE_VERSION,
                          .network = bytes_of(settings->network),
                          .ticket = bytes_of(settings->ticket),
                          .player = bytes_of(settings->player),
                          .address = settings->address,
                          .flags = HELLO_OFFERS_EXTENSIONS,
                          .secret = secret};
    enter(connection, CONNECTION_DIALING, now + (is_urgent ? URGENT_CONNECT_MS : CONNECT_MS));
    connection->is_urgent = is_urgent;
    connection->flow.relay = *address;
    carrier_dial(&connection->carrier, address);
    carrier_put(&connection->carrier, &(struct message){MESSAGE_HELLO, .hello = hello}, now);
}

// The nonce is the time, so a Pong says how long it took.
static void ping(struct connection *connection, uint64_t now) {
    connection->ping_at = now + PING_MS;
    carrier_put(&connection->carrier, &(struct message){MESSAGE_PING, .nonce = (uint32_t)now}, now);
}

static void hear(struct connection *connection, uint64_t now) {
    connection->heard_at = now;
    connection->deadline = now + SILENCE_MS;
}

void connection_join(struct connection *connection, const struct welcome *welcome, uint64_t now) {
    connection->state = CONNECTION_JOINED;
    connection->joined_at = now;
    hear(connection, now);
    ping(connection, now); // so that even a relay without the extensions soon sends a frame
    connection->flow.welcome = *welcome;
    if (welcome->udp_port && !connection->carrier.tls)
        flow_start(&connection->flow, now);
}

void connection_extend(struct connection *connection, const struct extensions *extensions, uint64_t now) {
    struct flow *flow = &connection->flow;
    flow->may_cut = true;
    if (flow->welcome.udp_port && connection->carrier.tls && extensions->udp_key.size == sizeof flow->key) {
        memcpy(flow->key, extensions->udp_key.data, sizeof flow->key);
        flow->is_sealed = true;
        flow_start(flow, now);
    }
}

void connection_retire(struct connection *connection, uint64_t now) {
    enter(connection, CONNECTION_RETIRING, now + RETIREMENT_MS);
}

// A relay that has had the Hello may have made a member of it, which without a Leave would linger.
void connection_leave(struct connection *connection, uint64_t now) {
    if (carrier_is_open(&connection->carrier) && connection->state != CONNECTION_RETIRING) {
        carrier_put(&connection->carrier, &(struct message){.type = MESSAGE_LEAVE}, now);
        connection->carrier.is_paused = false;
        enter(connection, CONNECTION_LEAVING, now + CONNECTION_LEAVE_MS);
    } else {
        connection_close(connection);
    }
}

void connection_close(struct connection *connection) {
    enter(connection, CONNECTION_CLOSED, NEVER);
    connection->on_udp = false;
    carrier_close(&connection->carrier);
    flow_close(&connection->flow);
}

const char *connection_failure(const struct connection *connection) {
    return *connection->carrier.failure ? connection->carrier.failure : NULL;
}

void connection_pause(struct connection *connection, bool paused, uint64_t now) {
    if (paused || connection->carrier.is_paused)
        hear(connection, now);
    connection->carrier.is_paused = paused;
}

void connection_send(struct connection *connection, const struct message *message, uint64_t now) {
    if (message->type != MESSAGE_DATAGRAM || !flow_send(&connection->flow, message))
        carrier_put(&connection->carrier, message, now);
}

// A relay delivers datagrams on the path by which it last got one. A game that only listens would never move it, so
// this sends one to the member's own address, which the relay notes and drops.
static void announce_path(struct connection *connection, uint64_t now) {
    struct datagram datagram = {.peer = {connection->flow.welcome.address, 0}};
    connection_send(connection, &(struct message){MESSAGE_DATAGRAM, .datagram = datagram}, now);
}

static void keep_alive(struct connection *connection, uint64_t now) {
    const struct flow *flow = &connection->flow;
    flow_probe(&connection->flow, now);
    if (connection->on_udp != !flow->defect) {
        connection->on_udp = !flow->defect;
        if (connection->on_udp)
            log_event(LOG_INFO, "RELAY", "", "UDP path confirmed; datagrams travel over UDP");
        else
            log_line("the relay %s; datagrams travel over TCP", flow->defect);
        announce_path(connection, now);
    }
    if (now >= connection->ping_at) {
        ping(connection, now);
        if (!connection->on_udp) // a datagram that was slow over UDP may have moved the relay back there
            announce_path(connection, now);
    }
}

void connection_advance(struct connection *connection, uint64_t now) {
    if (now >= connection->deadline)
        carrier_fail(&connection->carrier, "timed out");
    else if (connection->state == CONNECTION_JOINED)
        keep_alive(connection, now);
    carrier_flush(&connection->carrier, now);
}

void connection_watch(struct connection *connection, struct watch *watch) {
    carrier_watch(&connection->carrier, watch);
    watch_socket(watch, &connection->flow.socket, true, false);
    watch_time(watch, connection->deadline);
    if (connection->state == CONNECTION_JOINED)
        watch_time(watch, earlier(connection->ping_at, flow_deadline(&connection->flow)));
}

void connection_serve(struct connection *connection, uint8_t buffer[RECEIVE_BYTES], uint64_t now) {
    carrier_serve(&connection->carrier, buffer);
    if (connection->state == CONNECTION_DIALING && connection->carrier.is_connected) {
        const struct settings *settings = connection->carrier.settings;
        if (!connection->is_urgent)
            log_event(LOG_INFO, "RELAY", settings->host, "connected; joining '%s'", settings->network);
        enter(connection, CONNECTION_GREETING, now + (connection->is_urgent ? URGENT_WELCOME_MS : WELCOME_MS));
    }
}

bool connection_next(struct connection *connection, struct message *message, uint64_t now) {
    if (!carrier_next(&connection->carrier, message))
        return false;
    if (connection->state == CONNECTION_JOINED) {
        hear(connection, now);
        if (message->type == MESSAGE_PING)
            carrier_put(&connection->carrier, &(struct message){MESSAGE_PONG, .nonce = message->nonce}, now);
        else if (message->type == MESSAGE_PONG)
            connection->status->round_trip_ms = (uint32_t)earlier((uint32_t)now - message->nonce, SILENCE_MS);
    }
    return true;
}
