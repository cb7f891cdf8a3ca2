#include "inbox.h"

#include <string.h>

void inbox_put(struct inbox *inbox, const struct datagram *datagram) {
    size_t size = sizeof *datagram + datagram->payload.size;
    for (struct datagram oldest; inbox->queue.size + size > INBOX_BYTES; inbox->dropped++)
        inbox_take(inbox, &oldest);
    uint8_t *room = queue_extend(&inbox->queue, size);
    if (!room) {
        inbox->dropped++;
        return;
    }
    memcpy(room, datagram, sizeof *datagram);
    memcpy(room + sizeof *datagram, datagram->payload.data, datagram->payload.size);
}

bool inbox_take(struct inbox *inbox, struct datagram *datagram) {
    struct bytes waiting = queue_peek(&inbox->queue);
    if (!waiting.size)
        return false;
    memcpy(datagram, waiting.data, sizeof *datagram);
    datagram->payload.data = waiting.data + sizeof *datagram;
    queue_pop(&inbox->queue, sizeof *datagram + datagram->payload.size);
    return true;
}

void inbox_clear(struct inbox *inbox) {
    queue_clear(&inbox->queue);
}
