#include "session.h"

#include "../core/end.h"

#include <string.h>

// Longer than the pause between a typist's keys, and short enough to pass for the time that a join takes.
enum { SETTLE_MS = 400 };

_Static_assert((int)LANYARD_CLIENT_TEXT_BYTES == LANYARD_TEXT_BYTES, "text is copied whole");
_Static_assert((int)LANYARD_CLIENT_MAX_MEMBERS == LANYARD_MAX_PEERS, "the header states the core's limit");
_Static_assert((int)LANYARD_CLIENT_MAX_PAYLOAD == WIRE_MAX_PAYLOAD, "the header states the wire's limit");

static enum lanyard_client_state public_state(enum lanyard_state state) {
    return (enum lanyard_client_state[]){
        [LANYARD_DISABLED] = LANYARD_CLIENT_IDLE,    [LANYARD_CONNECTING] = LANYARD_CLIENT_JOINING,
        [LANYARD_CONNECTED] = LANYARD_CLIENT_JOINED, [LANYARD_RECONNECTING] = LANYARD_CLIENT_REJOINING,
        [LANYARD_FAILED] = LANYARD_CLIENT_FAILED,
    }[state];
}

// A peer that connects is refused as by a closed port, and not left to time out.
static void refuse_stream(struct link *link, const struct message *message) {
    struct message reply = {MESSAGE_SEGMENT, .segment = {.state = END_GONE}};
    if (message->type == MESSAGE_STREAM_OPEN) {
        reply = (struct message){MESSAGE_STREAM_REJECT, .stream = {message->stream.id, .reason = STREAM_REFUSED}};
    } else if (!message->segment.seen && !(message->segment.state & END_GONE)) {
        reply.segment =
            (struct segment){message->segment.envelope, END_OPENED | END_RESET, END_OPENED, .reason = STREAM_REFUSED};
    } else if (end_must_answer(&message->segment)) {
        reply.segment.envelope = message->segment.envelope;
    } else {
        return;
    }
    link_send(link, &reply, os_now());
}

static void deliver(void *context, const struct message *message) {
    struct session *session = context;
    struct lanyard_status *status = &session->status;
    switch (message->type) {
    case MESSAGE_WELCOME:
        session->settings.address = message->welcome.address;
        break;
    case MESSAGE_ROSTER:
        for (uint32_t i = status->peer_count; i-- > 0;)
            if (!wire_roster_has(message->roster, status->peers[i].id))
                status_peer_left(status, status->peers[i].id);
        break;
    case MESSAGE_PEER_JOINED:
        status_peer_joined(status, &message->peer);
        break;
    case MESSAGE_PEER_LEFT:
        status_peer_left(status, message->peer.client_id);
        break;
    case MESSAGE_DATAGRAM:
        if (message->datagram.proto == PROTO_UDP)
            inbox_put(&session->inbox, &message->datagram);
        else
            session->dropped_ipx++;
        break;
    case MESSAGE_STREAM_OPEN:
    case MESSAGE_SEGMENT:
        refuse_stream(&session->link, message);
        break;
    default:
        break;
    }
}

// Only streams are affected by a resume or a loss.
static void ignore(void *context) {
    (void)context;
}

void session_init(struct session *session, uint32_t seed) {
    link_init(&session->link, (struct link_owner){session, deliver, ignore, ignore}, &session->settings,
              &session->status, seed);
}

void session_change(struct session *session, const struct settings *settings, uint64_t now) {
    struct lanyard_status *status = &session->status;
    if (settings)
        session->settings = *settings;
    session->start_at = session->generation++ ? now + SETTLE_MS : now;
    session->must_leave = true;
    inbox_clear(&session->inbox);
    session->seen.peer_count = 0;
    status->id = status->address = status->netmask = status->round_trip_ms = 0;
    status->on_udp = status->encrypted = false;
    status->error[0] = '\0';
    status_set_state(status, settings ? LANYARD_CONNECTING : LANYARD_DISABLED);
    os_wake();
}

bool session_has_ended(const struct session *session) {
    return session->status.state == LANYARD_DISABLED && session->link.state == LINK_ENDED &&
           !session->link.search.is_looking_up;
}

bool session_send(struct session *session, uint16_t from_port, struct endpoint to, struct bytes payload, uint64_t now) {
    const struct lanyard_status *status = &session->status;
    struct link *link = &session->link;
    bool is_broadcast = to.address == ADDRESS_BROADCAST || to.address == (status->address | ~status->netmask);
    uint8_t cast = address_is_multicast(to.address) ? CAST_MULTICAST : is_broadcast ? CAST_BROADCAST : CAST_UNICAST;
    bool is_peer = to.address != status->address && !((to.address ^ status->address) & status->netmask);
    if (status->state != LANYARD_CONNECTED || payload.size > WIRE_MAX_PAYLOAD || (cast == CAST_UNICAST && !is_peer))
        return false;
    if (cast != CAST_UNICAST)
        to.address = ADDRESS_BROADCAST;
    link_send(link, &(struct message){MESSAGE_DATAGRAM, .datagram = {PROTO_UDP, to, from_port, cast, payload}}, now);
    if (link->current && !carrier_is_flushed(&link->current->carrier)) // over UDP it has gone already
        os_wake();
    return true;
}

struct lanyard_client_status session_status(const struct session *session) {
    const struct lanyard_status *status = &session->status;
    struct lanyard_client_status result = {
        .datagrams_sent = status->datagrams_sent,
        .datagrams_received = status->datagrams_received,
        .datagrams_dropped = drops_total(&session->link.drops) + session->dropped_ipx + session->inbox.dropped,
        .datagrams_unread = session->inbox.dropped,
        .state = public_state(status->state),
        .generation = session->generation,
        .id = status->id,
        .address = status->address,
        .netmask = status->netmask,
        .round_trip_ms = status->round_trip_ms,
        .on_udp = status->on_udp,
        .encrypted = status->encrypted,
    };
    memcpy(result.error, status->error, sizeof result.error);
    return result;
}

struct lanyard_client_member session_member(const struct lanyard_peer *peer) {
    struct lanyard_client_member member = {.id = peer->id, .address = peer->address};
    memcpy(member.name, peer->name, sizeof member.name);
    return member;
}

static bool take_news(struct session *session, struct lanyard_client_event *event) {
    struct lanyard_peer peer;
    enum lanyard_event step = status_step(&session->seen, &session->status, &peer);
    if (step == LANYARD_PEER_JOINED || step == LANYARD_PEER_LEFT) {
        event->type = step == LANYARD_PEER_JOINED ? LANYARD_CLIENT_MEMBER_JOINED : LANYARD_CLIENT_MEMBER_LEFT;
        event->member = session_member(&peer);
        return true;
    }
    if (step == LANYARD_NO_EVENT && strcmp(session->seen.error, session->status.error) == 0)
        return false;
    event->type = LANYARD_CLIENT_STATUS_CHANGED;
    memcpy(session->seen.error, session->status.error, sizeof session->seen.error);
    return true;
}

// The payload is copied, since the inbox changes while the program reads it.
static bool take_datagram(struct session *session, struct lanyard_client_event *event) {
    struct datagram datagram;
    if (!inbox_take(&session->inbox, &datagram))
        return false;
    event->type = LANYARD_CLIENT_DATAGRAM;
    event->from_address = datagram.peer.address;
    event->from_port = datagram.peer.port;
    event->to_port = datagram.local_port;
    event->is_broadcast = datagram.ipx_type != CAST_UNICAST;
    event->data = memcpy(session->payload, datagram.payload.data, datagram.payload.size);
    event->size = datagram.payload.size;
    return true;
}

const struct lanyard_client_event *session_next_event(struct session *session) {
    struct lanyard_client_event *event = &session->event;
    *event = (struct lanyard_client_event){.generation = session->generation, .error = session->seen.error};
    bool is_taken = take_news(session, event) || take_datagram(session, event);
    event->state = public_state(session->seen.state);
    return is_taken ? event : NULL;
}

// Both steps of a turn begin with this, so an old link never delivers anything, nor dials with the new settings.
static void heed_change(struct session *session, uint64_t now) {
    if (session->must_leave)
        link_leave(&session->link, now);
    session->must_leave = false;
}

// The link starts again only once the relay has let go of the last membership.
void session_watch(struct session *session, struct watch *watch, uint64_t now) {
    struct link *link = &session->link;
    heed_change(session, now);
    link_advance(link, now);
    if (link->state == LINK_ENDED && session->status.state == LANYARD_CONNECTING) {
        if (now >= session->start_at)
            link_start(link);
        watch_time(watch, session->start_at);
    }
    link_watch(link, watch);
}

void session_serve(struct session *session, uint64_t now) {
    heed_change(session, now);
    link_serve(&session->link, now);
}
