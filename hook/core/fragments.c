#include "fragments.h"

#include <string.h>

enum { PATIENCE_MS = 1000 };

static bool is_well_formed(struct fragment fragment) {
    bool is_last = fragment.index + 1 == fragment.count;
    return fragment.count >= 2 && fragment.count <= WIRE_MAX_PIECES && fragment.index < fragment.count &&
           (is_last ? fragment.piece.size <= WIRE_PIECE_BYTES : fragment.piece.size == WIRE_PIECE_BYTES);
}

// Without a free assembly, the oldest gives way.
static struct assembly *find_or_begin(struct fragments *fragments, struct fragment fragment, uint64_t now) {
    struct assembly *spare = fragments->all;
    for (struct assembly *each = fragments->all; each < fragments->all + FRAGMENTS_DATAGRAMS; each++) {
        if (each->missing && each->id == fragment.id && each->count == fragment.count)
            return each;
        if (spare->missing && (!each->missing || each->began_at < spare->began_at))
            spare = each;
    }
    fragments->drops->incomplete += spare->missing != 0;
    *spare = (struct assembly){fragment.id, fragment.count, 0, now, spare->message};
    queue_pop(&spare->message, spare->message.size);
    uint8_t *message = queue_extend(&spare->message, 1 + (size_t)fragment.count * WIRE_PIECE_BYTES);
    if (!message)
        return NULL;
    message[0] = MESSAGE_DATAGRAM;
    spare->missing = ((uint64_t)1 << fragment.count) - 1;
    return spare;
}

bool fragments_add(struct fragments *fragments, struct fragment fragment, struct message *whole, uint64_t now) {
    struct assembly *assembly = is_well_formed(fragment) ? find_or_begin(fragments, fragment, now) : NULL;
    if (!assembly || !(assembly->missing >> fragment.index & 1))
        return false;
    struct queue *message = &assembly->message;
    size_t offset = 1 + (size_t)fragment.index * WIRE_PIECE_BYTES;
    memcpy(message->memory + message->start + offset, fragment.piece.data, fragment.piece.size);
    message->size -= WIRE_PIECE_BYTES - fragment.piece.size;
    assembly->missing &= ~((uint64_t)1 << fragment.index);
    return !assembly->missing && wire_parse_message(queue_peek(message), whole);
}

void fragments_expire(struct fragments *fragments, uint64_t now) {
    for (struct assembly *each = fragments->all; each < fragments->all + FRAGMENTS_DATAGRAMS; each++) {
        if (now - each->began_at >= PATIENCE_MS) {
            fragments->drops->incomplete += each->missing != 0;
            each->missing = 0;
            queue_clear(&each->message);
        }
    }
}
