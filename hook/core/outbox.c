#include "outbox.h"

#include <string.h>

// Small frames share a write up to this size. It is also how much an urgent frame may find ahead of it.
enum { BATCH_BYTES = 8 * 1024 };

// A burst waits whole, and an overload does not. That is when the datagrams' queue has not run empty for OVERLOAD_MS,
// and twice a burst of them have been late. All that are late are then dropped, until it is empty with no drop for
// CALM_MS.
enum { LATE_MS = 25, OVERLOAD_MS = 1000, CALM_MS = 200, OVERLOAD_COUNT = 2 * 1000, OVERLOAD_BYTES = 2 * 256 * 1024 };

static struct bytes pop_frame(struct queue *queue) {
    struct bytes frame = queue_peek(queue);
    frame.size = wire_frame_size(frame);
    queue_pop(queue, frame.size);
    return frame;
}

static struct bytes pop_datagram(struct outbox *outbox, uint64_t *queued_at) {
    memcpy(queued_at, queue_peek(&outbox->datagrams).data, sizeof *queued_at);
    queue_pop(&outbox->datagrams, sizeof *queued_at);
    return pop_frame(&outbox->datagrams);
}

static bool put_datagram(struct outbox *outbox, const struct message *message, uint64_t now) {
    if (!outbox->datagrams.size && now - outbox->shed_at > CALM_MS)
        outbox->late_count = outbox->late_bytes = 0;
    if (!queue_push(&outbox->datagrams, (struct bytes){(const uint8_t *)&now, sizeof now}))
        return false;
    if (!wire_put_frame(&outbox->datagrams, message)) {
        outbox->datagrams.size -= sizeof now;
        return false;
    }
    for (uint64_t queued_at; outbox->datagrams.size > OUTBOX_DATAGRAM_BYTES; outbox->drops->overflow++)
        pop_datagram(outbox, &queued_at);
    return true;
}

bool outbox_put(struct outbox *outbox, const struct message *message, uint64_t now) {
    switch (message->type) {
    case MESSAGE_DATAGRAM:
        return put_datagram(outbox, message, now);
    case MESSAGE_SEGMENT:
    case MESSAGE_STREAM_DATA:
    case MESSAGE_STREAM_CLOSE:
    case MESSAGE_STREAM_REJECT:
    case MESSAGE_LEAVE: // none of these may overtake data
        return wire_put_frame(&outbox->streams, message);
    default:
        return wire_put_frame(&outbox->control, message);
    }
}

static bool is_shed(struct outbox *outbox, size_t late_size, uint64_t now) {
    if (!outbox->late_count++)
        outbox->late_since = now;
    outbox->late_bytes += late_size;
    bool is_overloaded = outbox->late_count > OVERLOAD_COUNT && outbox->late_bytes > OVERLOAD_BYTES &&
                         now - outbox->late_since > OVERLOAD_MS;
    if (is_overloaded)
        outbox->shed_at = now;
    return is_overloaded;
}

static struct bytes pop_most_urgent(struct outbox *outbox, uint64_t now) {
    if (outbox->control.size)
        return pop_frame(&outbox->control);
    for (uint64_t queued_at; outbox->datagrams.size; outbox->drops->stale++) {
        struct bytes frame = pop_datagram(outbox, &queued_at);
        if (now - queued_at <= LATE_MS || (now - queued_at <= OUTBOX_DATAGRAM_MS && !is_shed(outbox, frame.size, now)))
            return frame;
    }
    return pop_frame(&outbox->streams);
}

struct queue *outbox_next(struct outbox *outbox, uint64_t now) {
    // Room for the largest batch is made first, so that no frame is lost between the two queues.
    enum { LARGEST_BATCH = BATCH_BYTES + WIRE_FRAME_HEADER + UINT16_MAX };
    if (!outbox->sending.size && queue_extend(&outbox->sending, LARGEST_BATCH)) {
        outbox->sending.size = 0;
        struct bytes frame;
        while (outbox->sending.size < BATCH_BYTES && (frame = pop_most_urgent(outbox, now)).size)
            queue_push(&outbox->sending, frame);
    }
    return &outbox->sending;
}

bool outbox_is_empty(const struct outbox *outbox) {
    return !outbox->control.size && !outbox->datagrams.size && !outbox->streams.size && !outbox->sending.size;
}

void outbox_clear(struct outbox *outbox) {
    queue_clear(&outbox->control);
    queue_clear(&outbox->datagrams);
    queue_clear(&outbox->streams);
    queue_clear(&outbox->sending);
}
