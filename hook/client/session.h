// One client's link, and what the program is told of it. This is to the library what core/member.h is to the hook.
// Call everything here under the lock.
#pragma once

#include "../core/link.h"
#include "../include/lanyard_client.h"
#include "inbox.h"

struct session {
    struct settings settings; // with the latest address that was given, to ask for again
    struct lanyard_status status;
    struct link link;
    struct inbox inbox;
    uint64_t dropped_ipx;

    uint32_t generation;
    bool must_leave;   // the link is an earlier generation's
    uint64_t start_at; // of this generation's link

    // What the program has been told, and the memory of the latest event.
    struct lanyard_status seen;
    struct lanyard_client_event event;
    uint8_t payload[RECEIVE_BYTES];
};

// Connects the parts of a zeroed session.
void session_init(struct session *session, uint32_t seed);

// Forgets the present network, and has the next turns leave it and join with these settings, unless they are NULL.
void session_change(struct session *session, const struct settings *settings, uint64_t now);

// Whether it has left, and no other thread has a pointer to it. It then holds no memory.
bool session_has_ended(const struct session *session);

bool session_send(struct session *session, uint16_t from_port, struct endpoint to, struct bytes payload, uint64_t now);
struct lanyard_client_status session_status(const struct session *session);
struct lanyard_client_member session_member(const struct lanyard_peer *peer);

// The next event, which lasts until the next call, or NULL.
const struct lanyard_client_event *session_next_event(struct session *session);

// The steps of a turn, before and after os_wait.
void session_watch(struct session *session, struct watch *watch, uint64_t now);
void session_serve(struct session *session, uint64_t now);
