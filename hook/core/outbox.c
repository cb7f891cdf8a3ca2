#include "outbox.h"

#include <string.h>

// Small frames share a write up to this size. It is also how much an urgent frame may find ahead of it.
enum { BATCH_BYTES = 8 * 1024 };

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

static struct bytes pop_most_urgent(struct outbox *outbox, uint64_t now) {
    if (outbox->control.size)
        return pop_frame(&outbox->control);
    for (uint64_t queued_at; outbox->datagrams.size; outbox->drops->stale++) {
        struct bytes frame = pop_datagram(outbox, &queued_at);
        if (now - queued_at <= OUTBOX_DATAGRAM_MS)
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
