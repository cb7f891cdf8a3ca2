#include "bytes.h"

#include <stdlib.h>
#include <string.h>

struct bytes bytes_of(const char *text) {
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static int hex_digit(char digit) {
    const char *digits = "0123456789abcdef0123456789ABCDEF", *found = digit ? strchr(digits, digit) : NULL;
    return found ? (int)(found - digits) % 16 : -1;
}

bool bytes_from_hex(const char *text, uint8_t *byte) {
    int high = hex_digit(text[0]), low = high < 0 ? -1 : hex_digit(text[1]);
    if (low >= 0)
        *byte = (uint8_t)(high << 4 | low);
    return low >= 0;
}

uint8_t *queue_extend(struct queue *queue, size_t size) {
    size_t needed = queue->size + size;
    if (!queue->memory || queue->start + needed > queue->capacity) {
        // With as much room again as is moved, each byte is moved a constant number of times on average.
        if (!queue->memory || needed > queue->capacity / 2) {
            size_t capacity = 2 * needed + 256;
            uint8_t *memory = realloc(queue->memory, capacity);
            if (!memory)
                return NULL;
            queue->memory = memory;
            queue->capacity = capacity;
        }
        memmove(queue->memory, queue->memory + queue->start, queue->size);
        queue->start = 0;
    }
    queue->size = needed;
    return queue->memory + queue->start + needed - size;
}

bool queue_push(struct queue *queue, struct bytes bytes) {
    uint8_t *room = queue_extend(queue, bytes.size);
    if (room && bytes.size)
        memcpy(room, bytes.data, bytes.size);
    return room != NULL;
}

struct bytes queue_peek(const struct queue *queue) {
    return (struct bytes){queue->memory ? queue->memory + queue->start : NULL, queue->size};
}

void queue_pop(struct queue *queue, size_t size) {
    queue->start += size;
    queue->size -= size;
}

void queue_clear(struct queue *queue) {
    free(queue->memory);
    *queue = (struct queue){0};
}
