#include "link.h"

#include "log.h"

#include <string.h>

enum {
    SUSPECT_MS = 2500,         // a relay with the extensions sends a frame each second
    RESUME_MS = 30000,         // how long relays keep a member that has no connection, unless told otherwise
    BACKLOG_BYTES = 64 * 1024, // of stream data that waits for the socket
};

void link_init(struct link *link, struct link_owner owner, const struct settings *settings,
               struct lanyard_status *status, uint32_t seed) {
    link->owner = owner;
    link->status = status;
    search_init(&link->search, settings, status, seed);
    for (struct connection *each = link->connections; each < link->connections + LINK_CONNECTIONS; each++)
        connection_init(each, settings, status, &link->drops);
}

static void forget_round(struct link *link) {
    link->suspicion[0] = '\0';
    link->has_hope = false;
}

void link_start(struct link *link) {
    link->state = LINK_ACTIVE;
    link->is_searching = true;
    search_start(&link->search);
    forget_round(link);
}

bool link_is_member(const struct link *link) {
    return link->current || link->lapses_at;
}

bool link_is_resuming(const struct link *link) {
    return link->secret_size && (link->is_searching || !link->is_confirmed);
}

static void trace(const char *verb, const struct datagram *datagram) {
    log_endpoint(LOG_TRACE, "RELAY DATAGRAM", datagram->peer, "%s %u bytes of %s, local port %u", verb,
                 (unsigned)datagram->payload.size, datagram->proto == PROTO_IPX ? "IPX" : "UDP", datagram->local_port);
}

static void deliver(struct link *link, const struct message *message) {
    if (message->type == MESSAGE_DATAGRAM) {
        trace("received", &message->datagram);
        link->status->bytes_received += message->datagram.payload.size;
        link->status->datagrams_received++;
    }
    link->owner.deliver(link->owner.context, message);
}

void link_send(struct link *link, const struct message *message, uint64_t now) {
    if (message->type != MESSAGE_DATAGRAM) {
        if (link->is_confirmed)
            connection_send(link->current, message, now);
    } else if (!link->current) {
        link->drops.offline++;
    } else if (message->datagram.payload.size > WIRE_MAX_PAYLOAD) {
        link->drops.oversize++;
    } else {
        trace("sent", &message->datagram);
        link->status->bytes_sent += message->datagram.payload.size;
        link->status->datagrams_sent++;
        connection_send(link->current, message, now);
    }
}

bool link_has_room(const struct link *link) {
    return link->is_confirmed && link->current->carrier.outbox.streams.size < BACKLOG_BYTES;
}

void link_pause(struct link *link, bool paused, uint64_t now) {
    link->is_paused = paused;
    if (link->current)
        connection_pause(link->current, paused, now);
}

static void set_current(struct link *link, struct connection *connection) {
    link->current = connection;
    link->is_confirmed = link->must_move = link->status->on_udp = false;
    link->lapses_at = 0;
}

static void end_membership(struct link *link) {
    link->dialect = DIALECT_UNKNOWN;
    link->max_streams = UINT32_MAX;
    link->secret_size = 0;
    link->status->encrypted = false;
    link->owner.lost(link->owner.context);
}

bool link_may_leave(const struct link *link) {
    return link->current ? carrier_is_flushed(&link->current->carrier) : !link->lapses_at;
}

void link_leave(struct link *link, uint64_t now) {
    if (link->state != LINK_ACTIVE)
        return;
    link->state = LINK_ENDED;
    for (struct connection *each = link->connections; each < link->connections + LINK_CONNECTIONS; each++) {
        connection_leave(each, now);
        if (each->state == CONNECTION_LEAVING)
            link->state = LINK_LEAVING;
    }
    link->candidate = NULL;
    link->is_searching = false;
    set_current(link, NULL);
    end_membership(link);
}

static void give_up(struct link *link, uint64_t now) {
    status_set_state(link->status, LANYARD_FAILED);
    link_leave(link, now);
}

static void look_elsewhere(struct link *link, uint64_t now) {
    const struct connection *current = link->current;
    if (!link->is_searching)
        search_again(&link->search, current->flow.relay, now - current->joined_at, link->secret_size > 0, now);
    link->is_searching = true;
}

static void lose_current(struct link *link, const char *cause, uint64_t now) {
    uint64_t heard_at = link->current->heard_at;
    if (!link->must_move)
        status_complain(link->status, "lost the relay: %s; %s", cause, link->secret_size ? "resuming" : "reconnecting");
    look_elsewhere(link, now);
    set_current(link, NULL);
    if (link->secret_size) {
        link->lapses_at = heard_at + RESUME_MS;
    } else {
        end_membership(link);
        status_set_state(link->status, LANYARD_RECONNECTING);
    }
}

// An address where nothing answers, such as one of IPv6 on a host without it, says nothing about the server's identity.
static void lose_candidate(struct link *link, const char *cause, uint64_t now) {
    const struct carrier *carrier = &link->candidate->carrier;
    link->candidate = NULL;
    if (carrier->is_impostor)
        status_copy_text(link->suspicion, bytes_of(cause));
    else
        link->has_hope |= carrier->is_connected;
    if (!search_round_is_over(&link->search))
        return;
    if (*link->suspicion && !link->has_hope && link->status->state == LANYARD_CONNECTING) {
        status_complain(link->status, "cannot trust the relay: %s", link->suspicion);
        give_up(link, now);
    } else if (*link->suspicion) {
        status_complain(link->status, "cannot trust the relay: %s; trying again", link->suspicion);
    } else if (!link->search.is_urgent || link->search.failures == 1) {
        status_complain(link->status, "cannot reach the relay: %s; trying again", cause);
    }
    forget_round(link);
}

static void close_if_failed(struct link *link, struct connection *connection, uint64_t now) {
    const char *cause = connection_failure(connection);
    if (!cause)
        return;
    if (connection == link->current)
        lose_current(link, cause, now);
    else if (connection == link->candidate)
        lose_candidate(link, cause, now);
    connection_close(connection);
}

static void begin_membership(struct link *link) {
    const struct welcome *welcome = &link->current->flow.welcome;
    struct lanyard_status *status = link->status;
    end_membership(link);
    if (status->state == LANYARD_CONNECTED) {
        status_complain(status, "the relay would not resume the membership, so the game's connections are reset");
        status_set_state(status, LANYARD_RECONNECTING);
    }
    link->udp_token = welcome->udp_token;
    status->id = welcome->client_id;
    status->address = welcome->address;
    status->netmask = welcome->netmask;
    status->encrypted = link->current->carrier.tls != NULL;
    log_event(LOG_INFO, "RELAY", "", "joined as " ADDRESS_FORMAT "%s", ADDRESS_BYTES(welcome->address),
              status->encrypted ? ", encrypted" : "");
    deliver(link, &(struct message){MESSAGE_WELCOME, .welcome = *welcome});
    status_set_state(status, LANYARD_CONNECTED);
}

// Whether the Welcome gives a host's address in a subnet from /8 to /30.
static bool is_usable(const struct welcome *welcome) {
    uint32_t hosts = ~welcome->netmask, host = welcome->address & hosts;
    return hosts <= 0xFFFFFF && (hosts & (hosts + 1)) == 0 && host != 0 && host != hosts &&
           !address_is_loopback(welcome->address) && welcome->address >> 24 != 0 && welcome->address >> 24 < 224;
}

static void promote_candidate(struct link *link, const struct welcome *welcome, uint64_t now) {
    for (struct connection *each = link->connections; each < link->connections + LINK_CONNECTIONS; each++)
        if (each->state == CONNECTION_RETIRING) // which leaves one for the next candidate
            connection_close(each);
    if (link->current)
        connection_retire(link->current, now);
    set_current(link, link->candidate);
    link->candidate = NULL;
    link->is_searching = false;
    forget_round(link);
    connection_join(link->current, welcome, now);
    if (!link->secret_size || welcome->client_id != link->status->id || welcome->udp_token != link->udp_token ||
        welcome->address != link->status->address)
        begin_membership(link);
}

// Takes the frame after the Welcome. If the membership still has its secret, the Welcome was to the old id.
static void confirm(struct link *link, const struct message *message, uint64_t now) {
    bool is_extended = message->type == MESSAGE_EXTENSIONS;
    link->is_confirmed = true;
    if (link->secret_size && !is_extended) {
        begin_membership(link);
    } else if (link->secret_size) {
        log_event(LOG_INFO, "RELAY", "", "resumed as " ADDRESS_FORMAT, ADDRESS_BYTES(link->status->address));
        if (link->status->state != LANYARD_CONNECTED)
            status_set_state(link->status, LANYARD_CONNECTED);
        link->owner.resumed(link->owner.context);
    }
    link->dialect = is_extended ? DIALECT_EXTENDED : DIALECT_PLAIN;
    if (is_extended) {
        link->max_streams = message->extensions.max_streams;
        link->secret_size = message->extensions.secret.size;
        memcpy(link->secret, message->extensions.secret.data, link->secret_size);
        connection_extend(link->current, &message->extensions, now);
    }
}

// Returns whether to go on to the connection's next frame.
static bool handle_frame(struct link *link, struct connection *from, const struct message *message, uint64_t now) {
    if (from != link->current && from != link->candidate) {
        if (from->state == CONNECTION_RETIRING && message->type == MESSAGE_DATAGRAM)
            deliver(link, message);
    } else if (message->type == MESSAGE_REJECT) {
        const struct reject *reject = &message->reject;
        status_complain(link->status, "rejected by the relay (code %u): %.*s", reject->code, (int)reject->text.size,
                        reject->text.data);
        connection_close(from);
        give_up(link, now);
    } else if (from == link->current) {
        if (!link->is_confirmed)
            confirm(link, message, now);
        if (message->type == MESSAGE_MOVE && link->secret_size && !link->must_move) {
            log_event(LOG_INFO, "RELAY", "", "the relay is draining; moving to another");
            link->must_move = true;
        } else if (message->type != MESSAGE_WELCOME) {
            deliver(link, message);
        }
    } else if (message->type == MESSAGE_WELCOME && is_usable(&message->welcome)) {
        promote_candidate(link, &message->welcome, now);
    } else {
        bool is_welcome = message->type == MESSAGE_WELCOME;
        carrier_fail(&from->carrier, is_welcome ? "it gave an unusable address" : "its first message was no Welcome");
        return false;
    }
    return true;
}

void link_serve(struct link *link, uint64_t now) {
    for (struct connection *each = link->connections; each < link->connections + LINK_CONNECTIONS; each++) {
        struct message message;
        connection_serve(each, link->buffer, now);
        while (connection_next(each, &message, now) && handle_frame(link, each, &message, now)) {
        }
        enum flow_result result = FLOW_OTHER;
        for (int i = 0; i < RECEIVE_BATCH && result != FLOW_EMPTY; i++) {
            result = flow_receive(&each->flow, link->buffer, &message, now);
            if (result == FLOW_DATAGRAM && link->state == LINK_ACTIVE)
                deliver(link, &message);
        }
        close_if_failed(link, each, now);
    }
}

static uint64_t suspect_at(const struct link *link) {
    return link->current && link->secret_size ? link->current->heard_at + SUSPECT_MS : NEVER;
}

// A candidate that has sent its Hello is left to finish, since its relay may have taken the membership already.
static void judge_current(struct link *link, uint64_t now) {
    if (link->must_move || now >= suspect_at(link)) {
        if (!link->must_move && !link->is_searching)
            log_line("the relay has fallen silent; looking for another");
        look_elsewhere(link, now);
    } else {
        link->is_searching = false;
        if (link->candidate && !carrier_is_open(&link->candidate->carrier)) {
            connection_close(link->candidate);
            link->candidate = NULL;
        }
    }
}

// The secret is kept, since a relay may be more patient than is usual.
static void lapse(struct link *link) {
    link->lapses_at = 0;
    search_slow_down(&link->search);
    if (link->status->state == LANYARD_CONNECTED)
        status_set_state(link->status, LANYARD_RECONNECTING);
}

static void dial(struct link *link, uint64_t now) {
    const struct os_address *address;
    while (link->is_searching && !link->candidate && (address = search_next(&link->search, now))) {
        struct connection *spare = link->connections;
        while (spare->state != CONNECTION_CLOSED)
            spare++;
        link->candidate = spare;
        connection_dial(spare, address, (struct bytes){link->secret, link->secret_size}, link->search.is_urgent, now);
        close_if_failed(link, spare, now);
    }
}

void link_advance(struct link *link, uint64_t now) {
    bool is_closed = true;
    for (struct connection *each = link->connections; each < link->connections + LINK_CONNECTIONS; each++) {
        connection_advance(each, now);
        close_if_failed(link, each, now);
        is_closed &= each->state == CONNECTION_CLOSED;
    }
    if (link->state == LINK_LEAVING && is_closed)
        link->state = LINK_ENDED;
    if (link->current) {
        link->status->on_udp = link->current->on_udp;
        judge_current(link, now);
    } else if (link->lapses_at && now >= link->lapses_at) {
        lapse(link);
    }
    dial(link, now);
}

void link_watch(struct link *link, struct watch *watch) {
    for (struct connection *each = link->connections; each < link->connections + LINK_CONNECTIONS; each++)
        connection_watch(each, watch);
    if (!link->is_searching)
        watch_time(watch, suspect_at(link));
    else if (!link->candidate)
        watch_time(watch, search_deadline(&link->search));
    if (link->lapses_at)
        watch_time(watch, link->lapses_at);
}
