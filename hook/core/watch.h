// What one turn of the hook's thread waits for.
#pragma once

#include "clock.h"
#include "os.h"

// Larger than any datagram, so that none is cut short unnoticed.
enum { RECEIVE_BYTES = 65536 };

// Datagrams taken from one socket in a turn: enough to drain a burst in a few turns, and few enough to be fair.
enum { RECEIVE_BATCH = 64 };

struct watch {
    struct os_socket *sockets[OS_MAX_SOCKETS];
    size_t count;
    uint64_t deadline;
};

static inline void watch_socket(struct watch *watch, struct os_socket *socket, bool read, bool write) {
    socket->wants_read = read;
    socket->wants_write = write;
    socket->readable = socket->writable = false;
    if (socket->open && (read || write))
        watch->sockets[watch->count++] = socket;
}

static inline void watch_time(struct watch *watch, uint64_t deadline) {
    watch->deadline = earlier(watch->deadline, deadline);
}
