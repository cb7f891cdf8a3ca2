#include "test.h"

#include "fake_os.h"

#include <string.h>

enum { PIECES = 7, FRAGMENT_HEADER = WIRE_PACKET_HEADER + 7 };

static struct link *const link = &fake.member.link;
static const struct lanyard_status *const status = &fake.tree.status;
static uint8_t body[WIRE_DATAGRAM_HEADER + 8192];
static struct message got;

static void on_udp(void) {
    relay_sends_udp((struct message){.type = MESSAGE_UDP_HELLO_ACK});
    CHECK(status->on_udp);
    queue_clear(&relay_udp()->output);
    memcpy(body, hex("00 0a0d2507 0001 0002 00").data, WIRE_DATAGRAM_HEADER);
    for (size_t i = WIRE_DATAGRAM_HEADER; i < sizeof body; i++)
        body[i] = (uint8_t)(i % 251);
}

static struct bytes payload(size_t size) {
    return (struct bytes){body + WIRE_DATAGRAM_HEADER, size};
}

static struct bytes piece(size_t index) {
    size_t offset = index * WIRE_PIECE_BYTES;
    return (struct bytes){body + offset, earlier(WIRE_PIECE_BYTES, sizeof body - offset)};
}

// Returns how many packets it took.
static unsigned game_sends(size_t size) {
    unsigned before = relay_udp()->sends;
    link_send(link, &(struct message){MESSAGE_DATAGRAM, .datagram = {0, {PEER_ADDRESS, 1}, 2, 0, payload(size)}},
              fake.now);
    return relay_udp()->sends - before;
}

static void relay_sends_piece(uint32_t id, uint8_t index) {
    relay_sends_udp((struct message){MESSAGE_FRAGMENT, .fragment = {id, index, PIECES, piece(index)}});
}

TEST(only_a_large_datagram_is_cut_and_only_for_a_relay_with_the_extensions) {
    relay_extends(CLIENT_ID, "secret");
    on_udp();
    relay_udp()->keeps_all = true;
    CHECK(game_sends(8192) == PIECES);
    for (size_t i = 0; i < PIECES; i++) {
        struct packet packet;
        struct bytes sent = {queue_peek(&relay_udp()->output).data, FRAGMENT_HEADER + piece(i).size};
        queue_pop(&relay_udp()->output, sent.size);
        CHECK(wire_parse_packet(sent, &packet) && packet.message.type == MESSAGE_FRAGMENT);
        struct fragment fragment = packet.message.fragment;
        CHECK(fragment.index == i && fragment.count == PIECES && same_bytes(fragment.piece, piece(i)));
    }
    CHECK(game_sends(1174) == 1 && game_sends(1175) == 2);

    fake_reset();
    relay_welcomes(RELAY_UDP_PORT);
    on_udp();
    CHECK(game_sends(8192) == 1);
}

TEST(pieces_may_come_in_any_order_twice_and_among_others) {
    relay_extends(CLIENT_ID, "secret");
    on_udp();
    calls_bound(&fake.member, fake_game_socket(TRANSPORT_UDP, (struct endpoint){ADDRESS_ANY, 2}), ROUTE_REAL);
    const uint8_t order[] = {6, 6, 2, 0, 5, 2, 1, 4, 3};
    for (size_t i = 0; i < sizeof order; i++) {
        CHECK(status->datagrams_received == 0);
        for (uint32_t id = 0; id < FRAGMENTS_DATAGRAMS; id++)
            relay_sends_piece(id, order[i]);
    }
    CHECK(status->datagrams_received == FRAGMENTS_DATAGRAMS && status->datagrams_dropped == 0);
    CHECK(same_bytes(queue_peek(&fake_of(&fake.member.portals.sockets[0])->output), payload(8192)));
}

TEST(a_datagram_that_stays_incomplete_is_counted) {
    relay_extends(CLIENT_ID, "secret");
    on_udp();
    for (uint32_t id = 0; id <= FRAGMENTS_DATAGRAMS; id++)
        relay_sends_piece(id, 0);
    CHECK(status->datagrams_dropped == 1);
    fake_run_for(2000);
    CHECK(status->datagrams_dropped == FRAGMENTS_DATAGRAMS + 1 && link->drops.incomplete == status->datagrams_dropped);
}

static bool has_announced_tcp(void) {
    return !status->on_udp && relay_gets(MESSAGE_DATAGRAM, &got) && got.datagram.peer.address == OWN_ADDRESS;
}

TEST(a_decline_moves_datagrams_to_tcp_at_once_and_the_socket_is_still_read) {
    relay_extends(CLIENT_ID, "secret");
    on_udp();
    relay_sends_udp((struct message){.type = MESSAGE_UDP_DECLINE});
    CHECK(has_announced_tcp() && game_sends(1) == 0);
    relay_sends_udp((struct message){MESSAGE_DATAGRAM, .datagram = {0}});
    CHECK(status->datagrams_received == 1);
}

TEST(an_icmp_error_does_the_same_and_the_datagram_that_met_it_is_not_lost) {
    relay_extends(CLIENT_ID, "secret");
    on_udp();
    struct fake_socket *udp = relay_udp();
    udp->broken = true;
    game_sends(5);
    udp->broken = false;
    fake_run();
    CHECK(relay_gets(MESSAGE_DATAGRAM, &got) && got.datagram.payload.size == 5 && has_announced_tcp());

    on_udp();
    udp->broken = true;
    member_turn(&fake.member);
    udp->broken = false;
    fake_run();
    CHECK(has_announced_tcp());
}
