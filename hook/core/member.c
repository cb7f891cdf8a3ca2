#include "member.h"

#include "log.h"

#include <stdio.h>
#include <string.h>

// The longest that an exit is held up for the game's last bytes.
enum { LEAVE_MS = 3000 };

_Static_assert(MAX_PORTALS + MAX_STREAMS <= TABLE_STAND_INS, "the table must hold every stand-in");
_Static_assert(MAX_PORTALS + MAX_STREAMS + 2 <= OS_MAX_SOCKETS, "a turn must wait for every socket");

static void copy_name(char name[MEMBER_NAME_BYTES], struct bytes text) {
    size_t size = (size_t)earlier(text.size, MEMBER_NAME_BYTES - 1);
    while (size && size < text.size && (text.data[size] & 0xC0) == 0x80)
        size--;
    memcpy(name, text.data, size);
    name[size] = '\0';
}

static void peer_joined(struct member *member, const struct peer_news *news) {
    log_endpoint(LOG_INFO, "RELAY PEER", (struct endpoint){news->address, 0}, "joined: %.*s", (int)news->name.size,
                 news->name.data);
    if (member->peer_count == MEMBER_PEERS)
        return;
    struct peer *peer = &member->peers[member->peer_count++];
    peer->client_id = news->client_id;
    peer->address = news->address;
    copy_name(peer->name, news->name);
}

// A peer's streams outlive it: their data may still be on its way, and the relay ends each one itself.
static void peer_left(struct member *member, uint32_t client_id) {
    for (size_t i = 0; i < member->peer_count; i++) {
        if (member->peers[i].client_id == client_id) {
            const struct peer *peer = &member->peers[i];
            log_endpoint(LOG_INFO, "RELAY PEER", (struct endpoint){peer->address, 0}, "left: %s", peer->name);
            member->peers[i] = member->peers[--member->peer_count];
            return;
        }
    }
}

static void report_address(const struct member *member, const struct welcome *welcome) {
    char subnet[32];
    snprintf(subnet, sizeof subnet, ADDRESS_FORMAT "/%d", ADDRESS_BYTES(welcome->address),
             __builtin_popcount(welcome->netmask));
    log_event(LOG_INFO, "RELAY", subnet, "assigned in network '%s'", member->settings.network);
}

static void deliver(void *context, const struct message *message) {
    struct member *member = context;
    switch (message->type) {
    case MESSAGE_WELCOME:
        report_address(member, &message->welcome);
        member->table.address = message->welcome.address;
        member->table.netmask = message->welcome.netmask;
        member->table.ipx_network = message->welcome.ipx_network;
        os_notify();
        break;
    case MESSAGE_PEER_JOINED:
        peer_joined(member, &message->peer);
        break;
    case MESSAGE_PEER_LEFT:
        peer_left(member, message->peer.client_id);
        break;
    case MESSAGE_DATAGRAM:
        portals_deliver(&member->portals, &message->datagram);
        break;
    case MESSAGE_STREAM_OPEN:
    case MESSAGE_STREAM_ACCEPT:
    case MESSAGE_STREAM_REJECT:
    case MESSAGE_STREAM_DATA:
    case MESSAGE_STREAM_CLOSE:
        streams_deliver(&member->streams, message, os_now());
        break;
    default:
        break;
    }
}

static void hang_up(void *context) {
    struct member *member = context;
    carrier_hang_up(&member->carrier);
    streams_reset_all(&member->streams);
    member->peer_count = 0;
    os_notify();
}

static void open_udp(void *context, uint16_t relay_port) {
    carrier_open_udp(&((struct member *)context)->carrier, relay_port);
}

static bool send_udp(void *context, struct bytes packet) {
    return carrier_send_udp(&((struct member *)context)->carrier, packet);
}

void member_init(struct member *member, const struct settings *settings, uint32_t seed) {
    member->settings = *settings;
    struct hello hello = {
        .network = bytes_of(member->settings.network),
        .ticket = bytes_of(member->settings.ticket),
        .player = bytes_of(member->settings.player),
        .address = settings->address,
    };
    link_init(&member->link, (struct link_owner){member, deliver, hang_up, open_udp, send_udp}, hello, seed);
    member->carrier.settings = &member->settings;
    member->carrier.link = member->portals.link = member->streams.link = &member->link;
    member->portals.settings = member->streams.settings = &member->settings;
    member->portals.table = member->streams.table = &member->table;
}

bool member_peer(struct member *member, uint32_t address, char name[MEMBER_NAME_BYTES]) {
    os_lock();
    const char *found = address && address == member->table.address ? member->settings.player : NULL;
    for (size_t i = 0; !found && i < member->peer_count; i++)
        if (member->peers[i].address == address)
            found = member->peers[i].name;
    if (found)
        copy_name(name, bytes_of(found));
    os_unlock();
    return found != NULL;
}

uint32_t member_round_trip_ms(struct member *member) {
    os_lock();
    uint32_t round_trip_ms = member->link.round_trip_ms;
    os_unlock();
    return round_trip_ms;
}

static void report_drops(const struct member *member) {
    const struct {
        const char *reason;
        unsigned count;
    } drops[] = {
        {"the relay was not connected", member->link.dropped_offline},
        {"they were too large", member->link.dropped_oversize},
        {"the system would not send them", member->link.dropped_unsent},
        {"they waited too long for the relay", member->link.outbox.dropped_stale},
        {"too many waited for the relay", member->link.outbox.dropped_overflow},
        {"the game had no socket on their port", member->portals.dropped_no_receiver},
        {"the system would not deliver them", member->portals.dropped_undelivered},
    };
    for (size_t i = 0; i < sizeof drops / sizeof *drops; i++)
        if (drops[i].count)
            log_line("datagrams dropped because %s: %u", drops[i].reason, drops[i].count);
}

bool member_turn(struct member *member) {
    struct link *link = &member->link;
    struct watch *watch = &member->watch;
    watch->count = 0;
    watch->deadline = NEVER;
    link_pause(link, streams_are_backed_up(&member->streams), os_now());
    carrier_advance(&member->carrier, watch);
    if (member->leaving && link->state == LINK_ENDED)
        return false;

    // Before leaving, take turns without waiting until one finds that the game has nothing more to send.
    bool draining = member->leaving && link->state != LINK_LEAVING && outbox_is_empty(&link->outbox);
    carrier_watch(&member->carrier, watch);
    portals_watch(&member->portals, watch);
    streams_watch(&member->streams, watch);
    os_wait(watch->sockets, watch->count, draining ? 0 : watch->deadline);

    uint64_t now = os_now();
    carrier_serve(&member->carrier, now);
    bool busy = portals_serve(&member->portals, now);
    busy |= streams_serve(&member->streams, now);
    if (draining && !busy)
        link_leave(link, now);
    return true;
}

void member_leave(struct member *member) {
    os_lock();
    member->leaving = true;
    os_wake();
    uint64_t deadline = os_now() + LEAVE_MS;
    // A look-up of the server cannot be cut short, and there is nothing to send during one.
    while (member->link.state != LINK_ENDED && member->link.state != LINK_RESOLVING && os_now() < deadline)
        os_await(deadline);
    report_drops(member);
    os_unlock();
}
