#include "streams.h"

#include "log.h"

enum {
    // The connection with the game is local. It takes this long only if the game has given up or never accepts.
    HANDOVER_MS = 10000,
    // When a socket that was full has been read, the system may take a moment to pass on what waited behind it.
    REFILL_MS = 200,
    FULL_BYTES = 8 * 1024, // a read of this much may have been of a full socket
};

// Returns a slot with the stand-in's socket open, which stays free until the caller gives it a state.
static struct stream *prepare(struct streams *streams, struct endpoint game, struct endpoint peer, uint64_t now) {
    for (struct stream *stream = streams->all; stream < streams->all + MAX_STREAMS; stream++) {
        if (stream->state != STREAM_FREE)
            continue;
        uint32_t address = table_stand_in_address(streams->table, peer.address, game.address);
        *stream = (struct stream){.real = {address, 0}, .game_port = game.port, .progress_at = now};
        if (!os_open(&stream->socket, TRANSPORT_TCP, &stream->real)) {
            log_line("cannot open a TCP socket on " ADDRESS_FORMAT ": %s", ADDRESS_BYTES(address), os_error());
            return NULL;
        }
        os_reset_on_close(&stream->socket, true);
        table_add_stand_in(streams->table, (struct stand_in){TRANSPORT_TCP, stream->real, peer});
        return stream;
    }
    return NULL;
}

static void release(struct streams *streams, struct stream *stream) {
    os_reset_on_close(&stream->socket, !stream->told_game || !stream->game_closed);
    os_close(&stream->socket);
    table_remove_stand_in(streams->table, TRANSPORT_TCP, stream->real);
    if (stream->tunnel)
        tunnel_release(stream->tunnel);
    *stream = (struct stream){0};
    os_notify();
}

static void reset_both_ends(struct streams *streams, struct stream *stream) {
    end_reset(&stream->tunnel->end, STREAM_REFUSED);
    release(streams, stream);
}

uint32_t streams_ask(struct streams *streams, struct endpoint game, struct endpoint peer, struct endpoint *stand_in,
                     uint64_t now) {
    log_endpoint(LOG_INFO, "RELAY STREAM", peer, "connecting");
    struct stream *stream = prepare(streams, game, peer, now);
    *stand_in = stream ? stream->real : (struct endpoint){0};
    if (!stream)
        return 0;
    stream->tunnel =
        tunnels_open(streams->tunnels, peer, table_shown_port(streams->table, TRANSPORT_TCP, game.port), now);
    if (!stream->tunnel) {
        release(streams, stream);
        return 0;
    }
    stream->state = STREAM_ASKING;
    os_wake();
    return stream->tunnel->envelope.id;
}

static struct stream *find(struct streams *streams, uint32_t id) {
    for (struct stream *stream = streams->all; stream < streams->all + MAX_STREAMS; stream++)
        if (stream->state != STREAM_FREE && stream->tunnel->envelope.id == id)
            return stream;
    return NULL;
}

enum stream_answer streams_answer(struct streams *streams, uint32_t id, struct endpoint peer, uint64_t now) {
    struct stream *stream = find(streams, id);
    if (stream && stream->state == STREAM_ASKING) {
        if (now < stream->progress_at + STREAMS_ANSWER_MS)
            return ANSWER_PENDING;
        reset_both_ends(streams, stream);
        os_wake();
        stream = NULL;
    }
    log_endpoint(LOG_INFO, "RELAY STREAM", peer, "%s", stream ? "connected" : "refused, or did not answer");
    return stream ? ANSWER_ACCEPTED : ANSWER_REFUSED;
}

bool streams_dial(struct streams *streams, struct endpoint game, struct endpoint peer, struct endpoint *stand_in) {
    uint64_t now = os_now();
    uint32_t id = streams_ask(streams, game, peer, stand_in, now);
    enum stream_answer answer;
    while ((answer = streams_answer(streams, id, peer, os_now())) == ANSWER_PENDING)
        os_await(now + STREAMS_ANSWER_MS);
    return answer == ANSWER_ACCEPTED;
}

static void answer_peer(struct streams *streams, struct tunnel *tunnel, uint64_t now) {
    struct endpoint peer = tunnel->envelope.peer, listener;
    uint16_t port = tunnel->envelope.local_port;
    bool listens = !streams->settings->no_tcp && !streams->is_winding_up &&
                   table_is_member(streams->table, peer.address) &&
                   (table_find_receiver(streams->table, TRANSPORT_TCP, peer, port, &listener) ||
                    settings_is_helper_port(streams->settings, port));
    struct stream *stream = listens ? prepare(streams, listener, peer, now) : NULL;
    log_endpoint(LOG_INFO, "RELAY STREAM", peer, "calls port %u%s", port, stream ? "" : "; refused");
    if (!stream) {
        end_reset(&tunnel->end, listens ? STREAM_LIMIT : STREAM_REFUSED);
        tunnel_release(tunnel);
        return;
    }
    stream->tunnel = tunnel;
    stream->state = STREAM_CONNECTING;
    if (!os_connect(&stream->socket, listener))
        reset_both_ends(streams, stream);
}

void streams_deliver(struct streams *streams, const struct message *message, uint64_t now) {
    struct tunnel *opened = tunnels_deliver(streams->tunnels, message, now);
    if (opened)
        answer_peer(streams, opened, now);
}

void streams_reset_all(struct streams *streams) {
    for (struct stream *stream = streams->all; stream < streams->all + MAX_STREAMS; stream++)
        if (stream->state != STREAM_FREE)
            reset_both_ends(streams, stream);
}

// When the stream is to be reset, unless something happens first.
static uint64_t deadline_of(const struct streams *streams, const struct stream *stream) {
    const struct end *end = &stream->tunnel->end;
    bool is_doomed = end->peer & END_RESET || end->is_unheard;
    if (stream->state == STREAM_ASKING)
        return is_doomed || streams->is_winding_up ? 0 : stream->progress_at + STREAMS_ANSWER_MS;
    if (stream->state == STREAM_CONNECTING && (is_doomed || streams->is_winding_up))
        return 0;
    if (stream->state != STREAM_OPEN)
        return stream->progress_at + HANDOVER_MS;
    if (end_is_cut(end)) // so what did arrive has gone to the game
        return 0;
    return stream->is_behind && (is_doomed || streams->tunnels->link->is_paused)
               ? stream->progress_at + STREAMS_STALL_MS
               : NEVER;
}

void streams_watch(struct streams *streams, struct watch *watch) {
    for (struct stream *stream = streams->all; stream < streams->all + MAX_STREAMS; stream++) {
        if (stream->state == STREAM_FREE)
            continue;
        bool is_open = stream->state == STREAM_OPEN;
        bool reads =
            is_open ? !stream->game_closed && tunnel_has_room(stream->tunnel) : stream->state == STREAM_AWAITING;
        const struct end *end = &stream->tunnel->end;
        bool writes = is_open ? end_peek(end).size && !streams->is_winding_up : stream->state == STREAM_CONNECTING;
        watch_socket(watch, &stream->socket, reads, writes);
        watch_time(watch, deadline_of(streams, stream));
        if (streams->is_winding_up && (reads || stream->game_closed))
            watch_time(watch, stream->drained_at);
    }
}

static void accept_game(struct stream *stream) {
    struct os_socket accepted;
    struct endpoint from;
    if (!os_accept(&stream->socket, &accepted, &from))
        return;
    os_reset_on_close(&accepted, true);
    if (from.port != stream->game_port ||
        !(address_is_loopback(from.address) || from.address == stream->real.address)) {
        os_close(&accepted);
        return;
    }
    os_close(&stream->socket);
    stream->socket = accepted;
    stream->state = STREAM_OPEN;
}

// The next three return false if the connection with the game has broken.
static bool establish(struct stream *stream) {
    if (stream->state == STREAM_ASKING && stream->tunnel->end.peer & END_ACCEPTED) {
        stream->state = STREAM_AWAITING;
        os_notify();
        return os_listen(&stream->socket);
    }
    if (stream->state == STREAM_AWAITING && stream->socket.readable)
        accept_game(stream);
    if (stream->state == STREAM_CONNECTING && stream->socket.writable) {
        if (!os_is_connected(&stream->socket))
            return false;
        stream->state = STREAM_OPEN;
        end_accept(&stream->tunnel->end);
    }
    return true;
}

static bool copy_to_game(struct streams *streams, struct stream *stream, uint64_t now) {
    struct end *end = &stream->tunnel->end;
    // Windows takes a send of any size whole, which would hide a game that is not reading.
    struct bytes part = end_peek(end);
    part.size = (size_t)earlier(part.size, RECEIVE_BYTES);
    int sent = part.size ? os_send(&stream->socket, part, NULL) : 0;
    if (sent > 0) {
        end_consume(end, (size_t)sent);
        streams->status->bytes_received += (size_t)sent;
    }
    if (sent > 0 || !stream->is_behind)
        stream->progress_at = now;
    stream->is_behind = end_peek(end).size > 0;
    if (end_is_finished(end) && !end_is_cut(end) && !stream->told_game) {
        os_shutdown(&stream->socket);
        stream->told_game = true;
    }
    return sent != OS_FAILED;
}

static bool copy_from_game(struct streams *streams, struct stream *stream, uint64_t now) {
    int size = os_receive(&stream->socket, streams->buffer, sizeof streams->buffer, NULL);
    if (size > 0) {
        end_write(&stream->tunnel->end, (struct bytes){streams->buffer, (size_t)size});
        streams->status->bytes_sent += (size_t)size;
        stream->last_bytes += streams->is_winding_up ? (size_t)size : 0;
        if (size >= FULL_BYTES)
            stream->drained_at = now + REFILL_MS;
    } else if (size == 0) {
        end_close(&stream->tunnel->end);
        stream->game_closed = true;
        stream->drained_at = now;
    }
    return size != OS_FAILED && stream->last_bytes <= STREAMS_LAST_BYTES;
}

// What the game has not read is no reason to reset a stream that it has closed.
static void wind_up(struct streams *streams, struct stream *stream) {
    struct end *end = &stream->tunnel->end;
    end_consume(end, end_peek(end).size);
    end_leave(end);
    release(streams, stream);
}

static bool serve(struct streams *streams, struct stream *stream, uint64_t now) {
    bool was_idle = stream->socket.wants_read && !stream->socket.readable;
    if (!establish(stream))
        return false;
    if (stream->state == STREAM_OPEN && stream->socket.readable && !copy_from_game(streams, stream, now))
        return false;
    if (streams->is_winding_up && (stream->game_closed || (was_idle && now >= stream->drained_at))) {
        wind_up(streams, stream);
        return true;
    }
    // Bytes for a game that is exiting could draw a reset from its socket, ahead of its own last ones.
    if (stream->state == STREAM_OPEN && !streams->is_winding_up && !copy_to_game(streams, stream, now))
        return false;
    if (!stream->told_game || !stream->game_closed)
        return now < deadline_of(streams, stream);
    release(streams, stream);
    return true;
}

void streams_serve(struct streams *streams, uint64_t now) {
    for (struct stream *stream = streams->all; stream < streams->all + MAX_STREAMS; stream++)
        if (stream->state != STREAM_FREE && !serve(streams, stream, now))
            reset_both_ends(streams, stream);
}
