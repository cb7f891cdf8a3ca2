#include "tunnels.h"

#include "plain.h"

#include <stdlib.h>

static bool is_peers(uint32_t id) {
    return id >= WIRE_FIRST_DELIVERED_STREAM;
}

// Streams that are over do not count, since their peers may already see them as gone. As many again may linger.
static bool is_full(const struct tunnels *tunnels) {
    size_t all = 0, live = 0;
    for (const struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next) {
        all++;
        live += !tunnel->is_released && !tunnel->is_lost;
    }
    return live >= earlier(MAX_STREAMS, tunnels->link->max_streams) || all >= (size_t)2 * MAX_STREAMS;
}

static struct tunnel *add(struct tunnels *tunnels, struct envelope envelope, uint64_t now) {
    struct tunnel *tunnel = is_full(tunnels) ? NULL : malloc(sizeof *tunnel);
    if (tunnel) {
        *tunnel = (struct tunnel){.envelope = envelope};
        end_init(&tunnel->end, TUNNEL_WINDOW, &tunnels->spare_window, now);
        struct tunnel **last = &tunnels->first;
        while (*last)
            last = &(*last)->next;
        *last = tunnel;
    }
    return tunnel;
}

static struct tunnel *find(const struct tunnels *tunnels, struct envelope envelope) {
    for (struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next) {
        const struct envelope *own = &tunnel->envelope;
        bool is_first_answer = !own->peer_id && own->peer.address == envelope.peer.address;
        if (!tunnel->is_lost && own->id == envelope.id && (own->peer_id == envelope.peer_id || is_first_answer))
            return tunnel;
    }
    return NULL;
}

struct tunnel *tunnels_open(struct tunnels *tunnels, struct endpoint peer, uint16_t local_port, uint64_t now) {
    if (!link_is_member(tunnels->link))
        return NULL;
    tunnels->last_id = tunnels->last_id % (WIRE_FIRST_DELIVERED_STREAM - 1) + 1;
    return add(tunnels, (struct envelope){0, peer, local_port, tunnels->last_id}, now);
}

static bool is_new_opening(struct tunnels *tunnels, struct envelope envelope) {
    for (size_t i = 0; i < earlier(tunnels->opening_count, MAX_STREAMS); i++)
        if (tunnels->openings[i].peer_id == envelope.peer_id && tunnels->openings[i].id == envelope.id)
            return false;
    tunnels->openings[tunnels->opening_count++ % MAX_STREAMS] = envelope;
    return true;
}

static void send_segment(struct tunnels *tunnels, struct segment segment, uint64_t now) {
    link_send(tunnels->link, &(struct message){MESSAGE_SEGMENT, .segment = segment}, now);
}

static void receive(struct tunnels *tunnels, struct tunnel *tunnel, const struct segment *segment, uint64_t now) {
    uint64_t acknowledged = tunnel->end.out.start;
    tunnel->envelope.peer_id = segment->envelope.peer_id;
    end_receive(&tunnel->end, segment, now);
    if (tunnel->end.out.start != acknowledged)
        tunnels->progress_at = now;
}

static struct tunnel *deliver_segment(struct tunnels *tunnels, const struct segment *segment, uint64_t now) {
    struct envelope envelope = segment->envelope;
    struct tunnel *tunnel = find(tunnels, envelope);
    bool opens = is_peers(envelope.id) && !segment->seen && !(segment->state & END_GONE);
    if (tunnel) {
        receive(tunnels, tunnel, segment, now);
    } else if (!opens || !is_new_opening(tunnels, envelope)) {
        if (opens || end_must_answer(segment))
            send_segment(tunnels, (struct segment){envelope, .state = END_GONE}, now);
    } else if ((tunnel = add(tunnels, envelope, now))) {
        receive(tunnels, tunnel, segment, now);
        return tunnel;
    } else {
        send_segment(tunnels, (struct segment){envelope, END_OPENED | END_RESET, END_OPENED, .reason = STREAM_LIMIT},
                     now);
    }
    return NULL;
}

static struct tunnel *deliver_plain(struct tunnels *tunnels, const struct message *message, uint64_t now) {
    const struct stream_frame *frame = &message->stream;
    struct envelope envelope = {0, frame->peer, frame->local_port, frame->id};
    struct tunnel *tunnel = find(tunnels, envelope);
    if (message->type != MESSAGE_STREAM_OPEN) {
        if (tunnel) // or else it crossed our own reset
            plain_receive(&tunnel->end, message, now);
    } else if (tunnel) {
        end_abandon(&tunnel->end);
    } else if (is_peers(frame->id)) {
        if ((tunnel = add(tunnels, envelope, now)))
            return tunnel;
        struct stream_frame refusal = {frame->id, .reason = STREAM_LIMIT};
        link_send(tunnels->link, &(struct message){MESSAGE_STREAM_REJECT, .stream = refusal}, now);
    }
    return NULL;
}

struct tunnel *tunnels_deliver(struct tunnels *tunnels, const struct message *message, uint64_t now) {
    enum dialect dialect = tunnels->link->dialect;
    if (dialect == DIALECT_EXTENDED && message->type == MESSAGE_SEGMENT)
        return deliver_segment(tunnels, &message->segment, now);
    if (dialect == DIALECT_PLAIN && message->type >= MESSAGE_STREAM_OPEN && message->type <= MESSAGE_STREAM_CLOSE)
        return deliver_plain(tunnels, message, now);
    return NULL;
}

void tunnel_release(struct tunnel *tunnel) {
    tunnel->is_released = true;
    if (!tunnel->end.peer && !is_peers(tunnel->envelope.id)) // or an opening that was lost would be sent again
        end_abandon(&tunnel->end);
}

bool tunnel_has_room(const struct tunnel *tunnel) {
    return !end_unsent(&tunnel->end);
}

static bool may_speak(const struct tunnels *tunnels, const struct tunnel *tunnel) {
    return !tunnel->is_lost && tunnels->link->dialect != DIALECT_UNKNOWN;
}

// Gives each tunnel one segment, so that none starves another, and returns whether any had one.
static bool speak_in_turn(struct tunnels *tunnels, uint64_t now) {
    bool has_room = link_has_room(tunnels->link), has_spoken = false;
    for (struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next) {
        struct segment segment;
        if (!may_speak(tunnels, tunnel) || !end_poll(&tunnel->end, has_room, &segment, now))
            continue;
        has_spoken = true;
        segment.envelope = tunnel->envelope;
        if (tunnels->link->dialect == DIALECT_EXTENDED) {
            send_segment(tunnels, segment, now);
        } else {
            plain_send(tunnels->link, &tunnel->end, &segment, now);
            if (segment.data.size)
                tunnels->progress_at = now;
        }
    }
    return has_spoken;
}

void tunnels_speak(struct tunnels *tunnels, uint64_t now) {
    while (speak_in_turn(tunnels, now)) {
    }
    for (struct tunnel **place = &tunnels->first, *tunnel; (tunnel = *place);) {
        if (tunnel->is_released && end_is_settled(&tunnel->end)) {
            *place = tunnel->next;
            end_free(&tunnel->end);
            free(tunnel);
        } else {
            place = &tunnel->next;
        }
    }
}

void tunnels_watch(const struct tunnels *tunnels, struct watch *watch) {
    for (const struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next)
        if (may_speak(tunnels, tunnel))
            watch_time(watch,
                       end_sendable(&tunnel->end) && link_has_room(tunnels->link) ? 0 : end_deadline(&tunnel->end));
}

bool tunnels_hold_bytes(const struct tunnels *tunnels) {
    for (const struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next)
        if (tunnel->end.out.bytes.size)
            return true;
    return false;
}

bool tunnels_are_backed_up(const struct tunnels *tunnels) {
    size_t total = 0;
    for (const struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next)
        total += end_peek(&tunnel->end).size;
    return tunnels->link->dialect == DIALECT_PLAIN && total > TUNNELS_BACKLOG_BYTES;
}

void tunnels_orphan(struct tunnels *tunnels, uint32_t peer_id, uint64_t now) {
    for (struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next)
        if (peer_id && tunnel->envelope.peer_id == peer_id)
            end_orphan(&tunnel->end, now);
}

void tunnels_resume(struct tunnels *tunnels, uint64_t now) {
    tunnels->progress_at = now;
    for (struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next)
        end_rouse(&tunnel->end, now);
}

// A plain relay ends a leaver's streams itself.
void tunnels_part(struct tunnels *tunnels, uint64_t now) {
    tunnels_speak(tunnels, now);
    if (tunnels->link->dialect != DIALECT_EXTENDED)
        return;
    for (struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next)
        end_abandon(&tunnel->end);
    tunnels_speak(tunnels, now);
}

void tunnels_lose(struct tunnels *tunnels) {
    for (struct tunnel *tunnel = tunnels->first; tunnel; tunnel = tunnel->next) {
        end_abandon(&tunnel->end);
        tunnel->end.is_unheard |= !(tunnel->end.state & END_CLOSED); // only what both sides have closed is finished
        tunnel->is_lost = true;
    }
    tunnels->opening_count = 0;
}
