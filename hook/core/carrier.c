#include "carrier.h"

// Twice what all streams can add in one turn. Only replies to a relay that does not read pile up further.
enum { MAX_UNSENT_BYTES = 16 * 1024 * 1024 };

void carrier_init(struct carrier *carrier, const struct settings *settings, struct drops *drops) {
    *carrier = (struct carrier){.settings = settings, .outbox.drops = drops};
}

void carrier_dial(struct carrier *carrier, const struct os_address *address) {
    if (!os_dial(&carrier->socket, TRANSPORT_TCP, address, settings_port(carrier->settings)))
        carrier_fail(carrier, os_error());
}

void carrier_fail(struct carrier *carrier, const char *cause) {
    if (!*carrier->failure)
        status_copy_text(carrier->failure, bytes_of(cause));
}

void carrier_close(struct carrier *carrier) {
    os_close(&carrier->socket);
    tls_free(carrier->tls);
    queue_clear(&carrier->input);
    outbox_clear(&carrier->outbox);
    carrier_init(carrier, carrier->settings, carrier->outbox.drops);
}

bool carrier_is_open(const struct carrier *carrier) {
    return carrier->is_connected && (!carrier->tls || tls_state(carrier->tls) == TLS_OPEN);
}

void carrier_put(struct carrier *carrier, const struct message *message, uint64_t now) {
    if (carrier->outbox.control.size + carrier->outbox.streams.size > MAX_UNSENT_BYTES)
        carrier_fail(carrier, "it has stopped reading");
    else if (!outbox_put(&carrier->outbox, message, now))
        carrier_fail(carrier, "out of memory");
}

static void heed_tls(struct carrier *carrier) {
    enum tls_state state = carrier->tls ? tls_state(carrier->tls) : TLS_OPEN;
    if (state == TLS_BROKEN || state == TLS_REFUSED) {
        carrier->is_impostor = state == TLS_REFUSED;
        carrier_fail(carrier, tls_failure(carrier->tls));
    }
}

// Frames are encrypted one batch at a time, so that an urgent one can still overtake the rest.
static struct queue *next_output(struct carrier *carrier, uint64_t now) {
    struct queue *frames = outbox_next(&carrier->outbox, now);
    if (!carrier->tls)
        return frames;
    if (frames->size && !tls_output(carrier->tls)->size && carrier_is_open(carrier)) {
        tls_send(carrier->tls, queue_peek(frames));
        queue_pop(frames, frames->size);
    }
    return tls_output(carrier->tls);
}

void carrier_flush(struct carrier *carrier, uint64_t now) {
    for (struct queue *output; carrier->is_connected && (output = next_output(carrier, now))->size;) {
        int sent = os_send(&carrier->socket, queue_peek(output), NULL);
        // A failure is left for the next read to find, if there will be one, since a Reject may be ahead of it.
        if (sent == OS_FAILED && carrier->is_paused)
            carrier_fail(carrier, os_error());
        if (sent < 0)
            break;
        queue_pop(output, (size_t)sent);
    }
    heed_tls(carrier);
}

bool carrier_is_flushed(const struct carrier *carrier) {
    return (!carrier->tls || !tls_output(carrier->tls)->size) &&
           (!carrier_is_open(carrier) || outbox_is_empty(&carrier->outbox));
}

void carrier_watch(struct carrier *carrier, struct watch *watch) {
    watch_socket(watch, &carrier->socket, carrier->is_connected && !carrier->is_paused,
                 !carrier->is_connected || !carrier_is_flushed(carrier));
}

static void finish_dialing(struct carrier *carrier) {
    const struct settings *settings = carrier->settings;
    if (!os_is_connected(&carrier->socket))
        carrier_fail(carrier, os_error());
    else if (settings->encrypt &&
             !(carrier->tls = tls_start(settings->host, settings->is_pinned ? settings->fingerprint : NULL)))
        carrier_fail(carrier, "out of memory");
    else
        carrier->is_connected = true;
}

static void receive(struct carrier *carrier, uint8_t buffer[RECEIVE_BYTES]) {
    int size = os_receive(&carrier->socket, buffer, RECEIVE_BYTES, NULL);
    if (size > 0 && carrier->tls) {
        tls_receive(carrier->tls, (struct bytes){buffer, (size_t)size}, &carrier->input);
    } else if (size > 0) {
        if (!queue_push(&carrier->input, (struct bytes){buffer, (size_t)size}))
            carrier_fail(carrier, "out of memory");
    } else if (size == 0 && carrier->tls) {
        tls_receive_end(carrier->tls);
    } else if (size != OS_WOULD_BLOCK) {
        carrier_fail(carrier, size == 0 ? "it closed the connection" : os_error());
    }
}

void carrier_serve(struct carrier *carrier, uint8_t buffer[RECEIVE_BYTES]) {
    if (!carrier->is_connected && carrier->socket.writable)
        finish_dialing(carrier);
    else if (carrier->socket.readable)
        receive(carrier, buffer);
    heed_tls(carrier);
}

bool carrier_next(struct carrier *carrier, struct message *message) {
    struct bytes frame = queue_peek(&carrier->input);
    frame.size = wire_frame_size(frame);
    if (!frame.size)
        return false;
    queue_pop(&carrier->input, frame.size);
    if (wire_parse_frame(frame, message))
        return true;
    carrier_fail(carrier, "it sent a malformed frame");
    return false;
}
