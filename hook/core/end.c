#include "end.h"

enum {
    FIRST_ASK_MS = 200, // doubles while nothing moves
    LAST_ASK_MS = 1000,
    IDLE_ASK_MS = 5000, // finds out, with nothing to send, that the other end has given up

    PATIENCE_MS = 40000,       // outlasts the time in which a member may resume
    OPEN_PATIENCE_MS = 5000,   // until the other end has answered at all
    ORPHAN_PATIENCE_MS = 2000, // once its owner has gone
};

static uint64_t span_end(const struct span *span) {
    return span->start + span->bytes.size;
}

static void discard(struct span *span, uint64_t offset) {
    queue_pop(&span->bytes, (size_t)(offset - span->start));
    span->start = offset;
    if (!span->bytes.size)
        queue_clear(&span->bytes);
}

static bool peer_is_deaf(const struct end *end) {
    return end->peer & (END_RESET | END_LEFT | END_GONE);
}

static bool has_received_all(const struct end *end) {
    return end->peer & (END_CLOSED | END_RESET) && span_end(&end->in) == end->peer_length;
}

// Whether the end needs nothing more from its peer.
static bool is_quiet(const struct end *end) {
    return end_is_settled(end) && (end->state & (END_RESET | END_LEFT) || has_received_all(end));
}

static void set(struct end *end, uint8_t bits) {
    end->is_dirty |= (end->state | bits) != end->state;
    end->state |= bits;
}

static void stop_sending(struct end *end) {
    end->is_unheard |= end->out.bytes.size > 0;
    end->next = span_end(&end->out);
    discard(&end->out, end->next);
}

static void lose_peer(struct end *end) {
    if (!has_received_all(end)) {
        end->peer = (uint8_t)((end->peer & ~END_CLOSED) | END_RESET);
        end->peer_length = span_end(&end->in);
    }
    end->peer |= END_GONE;
    stop_sending(end);
}

void end_init(struct end *end, uint64_t window, uint64_t *spare, uint64_t now) {
    *end = (struct end){.window = window, .state = END_OPENED, .is_dirty = true, .heard_at = now};
    end->spare = spare;
    flight_init(&end->flight, now);
}

void end_free(struct end *end) {
    if (end->grown)
        *end->spare += end->grown;
    queue_clear(&end->out.bytes);
    queue_clear(&end->in.bytes);
}

void end_accept(struct end *end) {
    set(end, END_ACCEPTED);
}

void end_write(struct end *end, struct bytes data) {
    if (end->state & (END_CLOSED | END_RESET) || !data.size)
        return;
    if (!peer_is_deaf(end) && !queue_push(&end->out.bytes, data))
        end_abandon(end);
    end->is_unheard |= peer_is_deaf(end);
}

void end_close(struct end *end) {
    if (!(end->state & END_RESET))
        set(end, END_CLOSED);
}

void end_reset(struct end *end, uint8_t reason) {
    if (!(end->state & END_RESET))
        end->reason = reason;
    set(end, END_RESET);
    discard(&end->in, span_end(&end->in));
}

void end_leave(struct end *end) {
    if (end->state & END_CLOSED && !end->in.bytes.size)
        set(end, END_LEFT);
    else
        end_reset(end, STREAM_NO_PEER);
}

void end_abandon(struct end *end) {
    set(end, END_GONE);
    lose_peer(end);
}

void end_orphan(struct end *end, uint64_t now) {
    if (!end->peer)
        end_abandon(end);
    end->is_orphan = true;
    end->heard_at = end->ask_at = now;
}

void end_rouse(struct end *end, uint64_t now) {
    end->is_roused = !is_quiet(end);
    end->is_waiting = false;
    end->heard_at = now;
    end->rewound_at = 0;
    flight_init(&end->flight, now);
}

static void receive_ack(struct end *end, const struct segment *segment, uint64_t now) {
    if (segment->ack > end->out.start || segment->seen & ~end->peer_seen)
        end->is_waiting = false; // so that the wait starts afresh
    if (segment->ack > end->out.start) {
        discard(&end->out, segment->ack);
        flight_acknowledged(&end->flight, segment->ack, now);
        end->next = later(end->next, segment->ack);
    }
    end->peer_seen |= segment->seen;
    end->limit = later(end->limit, segment->limit);
    // Each segment that was already under way reports the same gap again.
    if (segment->flags & SEGMENT_GAP && segment->ack == end->out.start &&
        (segment->ack != end->rewound_to || now - end->rewound_at >= FIRST_ASK_MS)) {
        end->next = end->rewound_to = segment->ack;
        end->rewound_at = now;
        flight_lost(&end->flight);
    }
    if (peer_is_deaf(end))
        stop_sending(end);
}

static void grow(struct end *end) {
    uint64_t more = earlier(earlier(end->window, FLIGHT_MOST_BYTES - end->window), end->spare ? *end->spare : 0);
    if (more)
        *end->spare -= more;
    end->window += more;
    end->grown += more;
    end->grow_at = end->advertised;
}

static void receive_data(struct end *end, const struct segment *segment) {
    uint64_t from = span_end(&end->in), to = earlier(segment->offset + segment->data.size, end->in.start + end->window);
    if (segment->offset > from) {
        end->is_dirty |= !end->has_gap;
        end->has_gap = true;
    } else if (to > from) {
        if (segment->flags & SEGMENT_BLOCKED && to > end->grow_at && end->in.bytes.size <= end->window / 2)
            grow(end);
        end->has_gap = false;
        struct bytes news = {segment->data.data + (from - segment->offset), (size_t)(to - from)};
        if (!queue_push(&end->in.bytes, news))
            end_abandon(end);
    }
}

bool end_must_answer(const struct segment *segment) {
    return segment->flags & SEGMENT_ASK || segment->data.size;
}

void end_receive(struct end *end, const struct segment *segment, uint64_t now) {
    end->is_dirty |= end_must_answer(segment);
    if (end->peer & END_GONE)
        return;
    if (segment->state & END_GONE) {
        lose_peer(end);
    } else if (segment->ack > span_end(&end->out) || segment->offset > segment->length ||
               segment->data.size > segment->length - segment->offset) {
        end_abandon(end); // it is not the end that this stream began with
    } else {
        end->heard_at = now;
        end->is_dirty |= (end->peer | segment->state) != end->peer;
        end->peer |= segment->state;
        end->peer_length = later(end->peer_length, segment->length);
        receive_ack(end, segment, now);
        if (!(end->state & (END_RESET | END_LEFT)))
            receive_data(end, segment);
    }
}

static uint64_t patience(const struct end *end) {
    return end->is_orphan ? ORPHAN_PATIENCE_MS : end->peer ? PATIENCE_MS : OPEN_PATIENCE_MS;
}

// Gives up on a silent peer, and returns whether it is time to ask for an answer.
static bool run_timers(struct end *end, uint64_t now) {
    if (is_quiet(end)) {
        end->is_waiting = false;
        end->heard_at = NEVER;
        return false;
    }
    end->heard_at = earlier(end->heard_at, now);
    if (now - end->heard_at >= patience(end)) {
        end_abandon(end);
        return false;
    }
    bool waits = end->is_orphan || !end_is_settled(end);
    if (!waits) {
        end->ask_after = LAST_ASK_MS;
        end->ask_at = later(end->ask_at, end->heard_at + IDLE_ASK_MS);
    } else if (!end->is_waiting) {
        end->ask_after = FIRST_ASK_MS;
        end->ask_at = now + FIRST_ASK_MS;
    }
    end->is_waiting = waits;
    if (now < end->ask_at)
        return false;
    if (!end->is_orphan)
        end->ask_after = earlier(2 * end->ask_after, LAST_ASK_MS);
    end->ask_at = now + end->ask_after;
    return true;
}

bool end_poll(struct end *end, bool may_send_data, struct segment *segment, uint64_t now) {
    bool asks = run_timers(end, now) || end->is_roused;
    size_t size = may_send_data ? (size_t)earlier(end_sendable(end), WIRE_MAX_SEGMENT_DATA) : 0;
    if (!asks && !end->is_dirty && !size)
        return false;
    *segment = (struct segment){
        .state = end->state,
        .seen = end->peer,
        .reason = end->reason,
        .flags = (uint8_t)((asks ? SEGMENT_ASK : 0) | (end->has_gap || end->is_roused ? SEGMENT_GAP : 0)),
        .length = span_end(&end->out),
        .ack = span_end(&end->in),
        .limit = end->in.start + end->window,
        .offset = end->next,
        .data = {size ? queue_peek(&end->out.bytes).data + (end->next - end->out.start) : NULL, size},
    };
    end->next += size;
    if (size) {
        segment->flags |= end->next == end->limit ? SEGMENT_BLOCKED : 0;
        flight_sent(&end->flight, end->out.start, end->next, now);
    }
    end->advertised = segment->limit;
    end->is_dirty = end->is_roused = false;
    return true;
}

uint64_t end_deadline(const struct end *end) {
    return is_quiet(end) ? NEVER : end->ask_at;
}

struct bytes end_peek(const struct end *end) {
    return queue_peek(&end->in.bytes);
}

void end_consume(struct end *end, size_t size) {
    discard(&end->in, end->in.start + size);
    end->is_dirty |= !has_received_all(end) && end->in.start + end->window - end->advertised >= end->window / 4;
}

size_t end_unsent(const struct end *end) {
    return (size_t)(span_end(&end->out) - end->next);
}

size_t end_sendable(const struct end *end) {
    bool has_room = end->next < end->limit && end->next - end->out.start < end->flight.limit;
    return has_room ? (size_t)earlier(end_unsent(end), end->limit - end->next) : 0;
}

bool end_is_finished(const struct end *end) {
    return end->peer & END_CLOSED && end->in.start == end->peer_length;
}

bool end_is_cut(const struct end *end) {
    return (end->peer & END_RESET || end->is_unheard) && end->in.start == end->peer_length;
}

bool end_is_settled(const struct end *end) {
    return peer_is_deaf(end) || (!end->out.bytes.size && end->peer_seen == end->state);
}
