// A process's clients, and the two threads that serve them all. The pump keeps their links, and frees those that are
// closed. The herald runs their callbacks, so that a slow one costs no membership. Each ends when it has no client.
//
// Call everything here under the lock.
#pragma once

#include "session.h"

struct lanyard_client {
    struct lanyard_client *next;
    lanyard_client_callback *callback; // or NULL
    void *context;
    unsigned users; // threads that will come back to it, from a poll or a callback
    bool is_closed;
    bool *is_freed; // for a thread that waits in clients_close, or NULL
    struct session session;
};

// Gives NULL, and the cause, if it fails.
struct lanyard_client *clients_open(lanyard_client_callback *callback, void *context, char error[LANYARD_TEXT_BYTES]);

// These two release the lock while they wait.
const struct lanyard_client_event *clients_poll(struct lanyard_client *client, uint64_t deadline);
void clients_close(struct lanyard_client *client);
