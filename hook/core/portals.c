#include "portals.h"

#include "log.h"

static struct portal *make_room(struct portals *portals) {
    if (portals->count < MAX_PORTALS)
        return &portals->all[portals->count++];
    struct portal *oldest = NULL;
    for (struct portal *portal = portals->all; portal < portals->all + MAX_PORTALS; portal++)
        if ((!oldest || portal->last_use < oldest->last_use) && !table_is_connected_to(portals->table, portal->real))
            oldest = portal;
    if (oldest) {
        table_remove_stand_in(portals->table, TRANSPORT_UDP, oldest->real);
        os_close(&oldest->socket);
    }
    return oldest;
}

static struct portal *open_portal(struct portals *portals, struct endpoint peer, uint32_t address) {
    struct portal fresh = {.peer = peer, .home = address, .real = {address, 0}};
    if (!os_open(&fresh.socket, TRANSPORT_UDP, &fresh.real)) {
        log_line("cannot open a UDP socket on " ADDRESS_FORMAT ": %s", ADDRESS_BYTES(address), os_error());
        return NULL;
    }
    struct portal *portal = make_room(portals);
    if (!portal) {
        os_close(&fresh.socket);
        return NULL;
    }
    *portal = fresh;
    table_add_stand_in(portals->table, (struct stand_in){TRANSPORT_UDP, portal->real, peer});
    os_wake();
    return portal;
}

struct portal *portals_get(struct portals *portals, struct endpoint peer, uint32_t local) {
    uint32_t address = table_stand_in_address(portals->table, peer.address, local);
    struct portal *portal = NULL;
    for (size_t i = 0; i < portals->count && !portal; i++)
        if (endpoint_equal(portals->all[i].peer, peer) && portals->all[i].home == address)
            portal = &portals->all[i];
    if (!portal)
        portal = open_portal(portals, peer, address);
    if (portal)
        portal->last_use = ++portals->uses;
    return portal;
}

void portals_deliver(struct portals *portals, const struct datagram *datagram) {
    struct endpoint receiver;
    if (datagram->proto != PROTO_UDP || portals->settings->no_udp ||
        !table_is_member(portals->table, datagram->peer.address) ||
        !table_find_receiver(portals->table, TRANSPORT_UDP, datagram->local_port, &receiver)) {
        portals->dropped_no_receiver++;
        return;
    }
    struct portal *portal = portals_get(portals, datagram->peer, receiver.address);
    if (!portal || os_send(&portal->socket, datagram->payload, &receiver) < 0)
        portals->dropped_undelivered++;
}

static void forward(struct portals *portals, struct endpoint to, uint16_t from_port, struct bytes payload,
                    uint64_t now) {
    uint32_t self = portals->table->address;
    uint8_t cast = address_is_multicast(to.address)                 ? CAST_MULTICAST
                   : table_is_broadcast(portals->table, to.address) ? CAST_BROADCAST
                                                                    : CAST_UNICAST;
    if (to.address != self) {
        struct endpoint peer = {cast == CAST_UNICAST ? to.address : ADDRESS_BROADCAST, to.port};
        struct message message = {MESSAGE_DATAGRAM, .datagram = {PROTO_UDP, peer, from_port, cast, payload}};
        link_send(portals->link, &message, now);
    }
    // A LAN gives a broadcast to its sender too, and the relay does not.
    if (to.address == self || (cast != CAST_UNICAST && !portals->settings->no_loopback_broadcasts))
        portals_deliver(portals, &(struct datagram){PROTO_UDP, {self, from_port}, to.port, cast, payload});
}

void portals_watch(struct portals *portals, struct watch *watch) {
    for (size_t i = 0; i < portals->count; i++)
        watch_socket(watch, &portals->all[i].socket, true, false);
}

bool portals_serve(struct portals *portals, uint64_t now) {
    bool busy = false;
    for (struct portal *portal = portals->all; portal < portals->all + portals->count; portal++) {
        busy |= portal->socket.readable;
        for (int i = 0; i < RECEIVE_BATCH && portal->socket.readable; i++) {
            struct endpoint from;
            int size = os_receive(&portal->socket, portals->buffer, sizeof portals->buffer, &from);
            if (size < 0)
                break;
            // A portal on a real adapter's address can be reached from the real LAN, which has no business here.
            if (!address_is_loopback(from.address) && from.address != portal->real.address)
                continue;
            portal->last_use = ++portals->uses;
            forward(portals, portal->peer, from.port, (struct bytes){portals->buffer, (size_t)size}, now);
        }
    }
    return busy;
}
