#include "member.h"

#include "errands.h"
#include "holders.h"
#include "steering.h"

#include <stdio.h>
#include <string.h>

enum {
    LAST_BYTES_MS = 3000,   // how long an exit is held up for bytes that no peer is taking
    LAST_RESUME_MS = 10000, // the same while it is a relay that is missing, which allows for one to restart
    SWEEP_MS = 100,         // the longest that peers' traffic still goes to the ports of a process that has ended
};

_Static_assert(MAX_PORTALS + MAX_STREAMS <= TABLE_STAND_INS, "the table must hold every stand-in");
_Static_assert(MAX_PORTALS + MAX_STREAMS + LINK_SOCKETS + 1 <= OS_MAX_SOCKETS, "a turn must wait for every socket");

static void report_address(const struct member *member, const struct welcome *welcome) {
    char subnet[32];
    snprintf(subnet, sizeof subnet, ADDRESS_FORMAT "/%d", ADDRESS_BYTES(welcome->address),
             __builtin_popcount(welcome->netmask));
    log_event(LOG_INFO, "RELAY", subnet, "assigned in network '%s'", member->settings->network);
}

// A peer's streams outlive it, since their last bytes may be on their way.
static void part_with(struct member *member, uint32_t peer_id) {
    status_peer_left(member->status, peer_id);
    tunnels_orphan(&member->tunnels, peer_id, os_now());
}

static void deliver(void *context, const struct message *message) {
    struct member *member = context;
    switch (message->type) {
    case MESSAGE_WELCOME:
        report_address(member, &message->welcome);
        member->table->address = member->settings->address = message->welcome.address;
        member->table->netmask = message->welcome.netmask;
        member->table->ipx_network = message->welcome.ipx_network;
        member->tree->is_changing_hands = false;
        break;
    case MESSAGE_ROSTER:
        for (uint32_t i = member->status->peer_count; i-- > 0;)
            if (!wire_roster_has(message->roster, member->status->peers[i].id))
                part_with(member, member->status->peers[i].id);
        break;
    case MESSAGE_PEER_JOINED:
        status_peer_joined(member->status, &message->peer);
        break;
    case MESSAGE_PEER_LEFT:
        part_with(member, message->peer.client_id);
        break;
    case MESSAGE_DATAGRAM:
        portals_deliver(&member->portals, &message->datagram);
        break;
    default:
        streams_deliver(&member->streams, message, os_now());
        break;
    }
}

static void resume_streams(void *context) {
    tunnels_resume(&((struct member *)context)->tunnels, os_now());
}

static void lose_streams(void *context) {
    tunnels_lose(&((struct member *)context)->tunnels);
}

void member_init(struct member *member, struct tree *tree, uint32_t seed) {
    member->tree = tree;
    member->status = &tree->status;
    member->portals.settings = member->streams.settings = member->settings = &tree->settings;
    struct link_owner owner = {member, deliver, resume_streams, lose_streams};
    link_init(&member->link, owner, member->settings, member->status, seed);
    member->portals.link = member->tunnels.link = &member->link;
    member->tunnels.spare_window = TUNNELS_SPARE_WINDOW;
    member->streams.tunnels = &member->tunnels;
    member->streams.status = member->status;
    member->portals.table = member->streams.table = member->table = &tree->table;
    member->portals.list = &tree->portals;
    member->control.launcher = &tree->launcher;
}

void member_enter(struct member *member, uint32_t place) {
    member->place = place;
    holders_vacate(member, place);
    member->tree->places[place] = true;
}

static void begin_handover(struct tree *tree) {
    if (tree->status.state == LANYARD_CONNECTED) {
        tree->is_changing_hands = true;
        tree->handovers++;
    }
}

// The last owner's streams have gone with it.
void member_take_over(struct member *member) {
    member->is_owner = true;
    begin_handover(member->tree);
    member->status->on_udp = member->status->encrypted = false;
    table_remove_stand_ins(member->table, TRANSPORT_TCP);
    for (struct errand *errand = member->tree->errands; errand < member->tree->errands + TREE_ERRANDS; errand++)
        if (errand->state == ERRAND_UNDER_WAY)
            errand->state = ERRAND_POSTED;
    member_configure_log(member);
    if (member->status->state == LANYARD_CONNECTED)
        status_set_state(member->status, LANYARD_RECONNECTING);
}

void member_configure_log(const struct member *member) {
    log_configure(member->settings->log_level, member->settings->log_to_file ? member->write_log : NULL);
}

static bool pass_log_on(struct member *member) {
    struct tree *tree = member->tree;
    if (!member->is_owner || member->control.state == CONTROL_IDLE)
        return false;
    for (const char *line = tree->log; line < tree->log + tree->log_size; line += strlen(line) + 1)
        control_log(&member->control, line);
    tree->log_size = 0;
    return true;
}

void member_log(struct member *member, const char *line) {
    struct tree *tree = member->tree;
    uint32_t size = (uint32_t)strlen(line) + 1;
    if (pass_log_on(member)) {
        control_log(&member->control, line);
    } else if (size <= TREE_LOG_BYTES - tree->log_size) {
        memcpy(tree->log + tree->log_size, line, size);
        tree->log_size += size;
    }
    os_wake();
}

static void leave_network(struct member *member, uint64_t now) {
    tunnels_part(&member->tunnels, now);
    link_leave(&member->link, now);
}

// The link starts again at a later turn, once the relay has let go of the address.
static void heed_rejoin(struct member *member) {
    if (member->is_owner && member->tree->wants_rejoin) {
        member->tree->wants_rejoin = false;
        member_configure_log(member);
        leave_network(member, os_now());
    }
}

void member_rejoin(struct member *member, bool wanted) {
    struct lanyard_status *status = member->status;
    member->tree->wants_rejoin = true;
    heed_rejoin(member);
    status_copy_text(status->server, bytes_of(member->settings->host));
    status_copy_text(status->network, bytes_of(member->settings->network));
    status->port = settings_port(member->settings);
    status->error[0] = '\0';
    status_set_state(status, wanted ? LANYARD_CONNECTING : LANYARD_DISABLED);
    os_wake();
}

bool member_peer(struct member *member, uint32_t address, char name[MEMBER_NAME_BYTES]) {
    os_lock();
    const char *found = address && address == member->table->address ? member->settings->player : NULL;
    for (size_t i = 0; !found && i < member->status->peer_count; i++)
        if (member->status->peers[i].address == address)
            found = member->status->peers[i].name;
    if (found)
        status_copy_text(name, bytes_of(found));
    os_unlock();
    return found != NULL;
}

uint32_t member_round_trip_ms(struct member *member) {
    os_lock();
    uint32_t round_trip_ms = member->status->round_trip_ms;
    os_unlock();
    return round_trip_ms;
}

static uint64_t count_drops(const struct member *member, bool logs) {
    const struct {
        const char *reason;
        unsigned count;
    } drops[] = {
        {"the relay was not connected", member->link.drops.offline},
        {"they were too large", member->link.drops.oversize},
        {"the system would not send them", member->link.drops.unsent},
        {"they waited too long for the relay", member->link.drops.stale},
        {"too many waited for the relay", member->link.drops.overflow},
        {"they were forged or altered", member->link.drops.forged},
        {"they were replayed", member->link.drops.replayed},
        {"some of their pieces never came", member->link.drops.incomplete},
        {"the game had no socket on their port", member->portals.dropped_no_receiver},
        {"the system would not deliver them", member->portals.dropped_undelivered},
    };
    uint64_t total = 0;
    for (size_t i = 0; i < sizeof drops / sizeof *drops; i++) {
        total += drops[i].count;
        if (logs && drops[i].count)
            log_line("datagrams dropped because %s: %u", drops[i].reason, drops[i].count);
    }
    return total;
}

// The next owner needs the portals' ports, and may have the link before this process has ended.
static void hand_over(struct member *member) {
    portals_close(&member->portals);
    streams_reset_all(&member->streams);
    member->is_owner = false;
    os_notify();
}

static uint64_t give_up_at(const struct member *member) {
    bool needs_relay = link_is_resuming(&member->link) && tunnels_hold_bytes(&member->tunnels);
    return later(member->exit_at, member->tunnels.progress_at) + (needs_relay ? LAST_RESUME_MS : LAST_BYTES_MS);
}

static bool is_winding_up(const struct member *member) {
    return member->exit == MEMBER_LEAVING && member->link.state == LINK_ACTIVE;
}

static void serve(struct member *member, bool is_last_look) {
    uint64_t now = os_now();
    heed_rejoin(member);
    if (now - member->swept_at >= SWEEP_MS) {
        member->swept_at = now;
        holders_sweep(member);
    }
    link_serve(&member->link, now);
    bool busy = portals_serve(&member->portals, now);
    streams_serve(&member->streams, now);
    if (is_winding_up(member) && ((is_last_look && !busy) || now >= give_up_at(member)))
        leave_network(member, now);
    uint64_t dropped = count_drops(member, false);
    member->status->datagrams_dropped += dropped - member->dropped;
    member->dropped = dropped;
    steering_serve(member);
}

bool member_turn(struct member *member) {
    if (!member->is_owner)
        return false;
    struct link *link = &member->link;
    struct watch *watch = &member->watch;
    watch->count = 0;
    watch->deadline = NEVER;
    heed_rejoin(member);
    control_call(&member->control);
    pass_log_on(member);
    errands_serve(member, os_now());
    tunnels_speak(&member->tunnels, os_now());
    link_pause(link, tunnels_are_backed_up(&member->tunnels), os_now());
    link_advance(link, os_now());
    bool is_wanted = member->status->state == LANYARD_CONNECTING || member->status->state == LANYARD_RECONNECTING;
    if (link->state == LINK_ENDED && member->exit == MEMBER_LEAVING) {
        count_drops(member, true);
        member->exit = MEMBER_PARTING;
    } else if (link->state == LINK_ENDED && !member->exit && is_wanted) {
        link_start(link);
        return true;
    }
    control_watch(&member->control, watch, member->status, member->exit == MEMBER_PARTING);
    if (member->exit == MEMBER_PARTING && member->control.state == CONTROL_IDLE) {
        hand_over(member);
        return false;
    }

    // Once peers have all of the streams, take turns without waiting until one finds no datagram of the game's.
    member->streams.is_winding_up = is_winding_up(member);
    bool is_last_look = is_winding_up(member) && !member->tunnels.first && link_may_leave(link);
    if (is_winding_up(member))
        watch_time(watch, is_last_look ? 0 : give_up_at(member));
    link_watch(link, watch);
    portals_watch(&member->portals, watch, os_now());
    tunnels_watch(&member->tunnels, watch);
    streams_watch(&member->streams, watch);
    os_wait(watch->sockets, watch->count, watch->deadline);
    serve(member, is_last_look);
    return true;
}

void member_leave(struct member *member) {
    os_lock();
    if (!member->exit) {
        member->exit = MEMBER_LEAVING;
        member->exit_at = os_now();
    }
    if (member->is_owner)
        begin_handover(member->tree);
    os_wake();
    while (member->is_owner && os_now() < give_up_at(member) + CONNECTION_LEAVE_MS)
        os_await(give_up_at(member) + CONNECTION_LEAVE_MS);
    os_unlock();
}
