// Borrowed bytes, and a queue that owns them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct bytes bytes_of(const char *text);

// Reads the two hex digits that text starts with, in either case.
bool bytes_from_hex(const char *text, uint8_t *byte);

// A zeroed queue is empty. Its users bound its size.
struct queue {
    uint8_t *memory;
    size_t start, size, capacity;
};

// Adds size bytes at the back for the caller to fill, or returns NULL when memory has run out.
uint8_t *queue_extend(struct queue *queue, size_t size);
bool queue_push(struct queue *queue, struct bytes bytes);

// What is in the queue. It stays valid through queue_pop, until the queue is extended or cleared.
struct bytes queue_peek(const struct queue *queue);
void queue_pop(struct queue *queue, size_t size);
void queue_clear(struct queue *queue);
