#include "status.h"

#include "os.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *status_state_name(enum lanyard_state state) {
    return (const char *[]){"Disabled", "Connecting", "Connected", "Reconnecting", "Failed"}[state];
}

void status_copy_text(char to[LANYARD_TEXT_BYTES], struct bytes text) {
    size_t size = text.size < LANYARD_TEXT_BYTES ? text.size : LANYARD_TEXT_BYTES - 1;
    while (size && size < text.size && (text.data[size] & 0xC0) == 0x80)
        size--;
    memcpy(to, text.data, size);
    to[size] = '\0';
}

void status_set_state(struct lanyard_status *status, enum lanyard_state state) {
    status->state = state;
    status->state_changes++;
    if (state != LANYARD_CONNECTED)
        status->peer_count = 0;
    log_event(LOG_INFO, "RELAY STATE", "", "%s", status_state_name(state));
    os_notify();
}

// Returns peer_count if there is none.
static uint32_t find_peer(const struct lanyard_status *status, uint32_t id) {
    uint32_t i = 0;
    while (i < status->peer_count && status->peers[i].id != id)
        i++;
    return i;
}

static void remove_peer(struct lanyard_status *status, uint32_t i) {
    status->peers[i] = status->peers[--status->peer_count];
}

void status_peer_joined(struct lanyard_status *status, const struct peer_news *news) {
    uint32_t i = find_peer(status, news->client_id);
    if (i == LANYARD_MAX_PEERS)
        return;
    bool is_new = i == status->peer_count; // after a resume, every peer is announced again
    status->peer_count += is_new;
    struct lanyard_peer *peer = &status->peers[i];
    *peer = (struct lanyard_peer){.id = news->client_id, .address = news->address};
    status_copy_text(peer->name, news->name);
    if (is_new)
        log_endpoint(LOG_INFO, "RELAY PEER", (struct endpoint){peer->address, 0}, "joined: %s", peer->name);
    os_notify();
}

void status_peer_left(struct lanyard_status *status, uint32_t id) {
    uint32_t i = find_peer(status, id);
    if (i == status->peer_count)
        return;
    const struct lanyard_peer *peer = &status->peers[i];
    log_endpoint(LOG_INFO, "RELAY PEER", (struct endpoint){peer->address, 0}, "left: %s", peer->name);
    remove_peer(status, i);
    os_notify();
}

void status_complain(struct lanyard_status *status, const char *format, ...) {
    char text[LOG_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_line("%s", text);
    status_copy_text(status->error, bytes_of(text));
}

// The first peer of one status that the other lacks, or NULL. This runs at every turn, when the two are nearly always
// the same and in the same order.
static const struct lanyard_peer *first_missing(const struct lanyard_status *one, const struct lanyard_status *other) {
    for (uint32_t i = 0; i < one->peer_count; i++) {
        uint32_t id = one->peers[i].id;
        if ((i >= other->peer_count || other->peers[i].id != id) && find_peer(other, id) == other->peer_count)
            return &one->peers[i];
    }
    return NULL;
}

enum lanyard_event status_step(struct lanyard_status *seen, const struct lanyard_status *now,
                               struct lanyard_peer *peer) {
    // Peers belong to a membership, and an id means another peer on another server.
    bool has_changed = seen->state_changes != now->state_changes;
    const struct lanyard_peer *gone = has_changed && seen->peer_count ? seen->peers : first_missing(seen, now);
    if (gone) {
        *peer = *gone;
        remove_peer(seen, (uint32_t)(gone - seen->peers));
        return LANYARD_PEER_LEFT;
    }
    if (has_changed) {
        memcpy(seen, now, offsetof(struct lanyard_status, peer_count));
        return LANYARD_STATE_CHANGED;
    }
    const struct lanyard_peer *come = first_missing(now, seen);
    if (!come)
        return LANYARD_NO_EVENT;
    *peer = seen->peers[seen->peer_count++] = *come;
    return LANYARD_PEER_JOINED;
}
