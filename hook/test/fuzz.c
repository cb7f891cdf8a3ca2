// Plays a hostile relay against a member whose game has a socket of each kind on an open port, and on a private one
// that is bound to loopback. The input is a series of steps, each an action, a size and that many bytes.
#include "../core/ipx.h"
#include "fake_os.h"

#include <stdlib.h>
#include <string.h>

enum action {
    RAW_TCP,
    FRAME,
    RAW_UDP,
    PACKET,
    WELCOME,
    ODD_WELCOME,
    DATAGRAM,
    STREAM_FRAME,
    EXTENDED_WELCOME,
    SEGMENT,
    FRAGMENT,
    NEWS,
    HANG_UP,
    GAME_ENDS_STREAM,
    WAIT,
    ACTIONS
};
enum { GAME_PORT = 0x0101, PRIVATE_PORT, HELPER_PORT, UNUSED_PORT };

static void arrives(struct fake_socket *socket, struct bytes header, struct bytes body) {
    if (socket) {
        queue_push(&socket->input, header);
        queue_push(&socket->input, body);
    }
}

// Its numbers are small, so that they often meet those of the segments before it.
static struct segment segment_from(struct endpoint peer, uint16_t port, struct bytes data) {
    uint8_t choice[10] = {0};
    memcpy(choice, data.data, earlier(data.size, sizeof choice));
    uint64_t offset = choice[7] % 64;
    data.size = choice[8] % data.size;
    return (struct segment){
        .envelope = {1 + choice[0] % 2, peer, port, WIRE_FIRST_DELIVERED_STREAM + choice[0] / 2 % 2},
        .state = choice[4],
        .seen = choice[5] % 16,
        .flags = choice[5] / 16,
        .length = offset + data.size + choice[6] % 2,
        .ack = choice[6] / 16,
        .limit = choice[9],
        .offset = offset,
        .data = data};
}

static struct fragment fragment_from(struct bytes data) {
    static uint8_t piece[WIRE_PIECE_BYTES + 1];
    memcpy(piece, data.data + 3, data.size - 3);
    uint8_t count = data.data[1] < 128 ? data.data[1] % 4 : data.data[1] % 64;
    size_t size = data.size % 4 ? WIRE_PIECE_BYTES + data.size / 30 : data.size;
    return (struct fragment){data.data[0] % 8, (uint8_t)(data.data[2] % (count + 1)), count, {piece, size}};
}

// Chance alone would seldom give a usable address, or name a peer and a port that matters.
static void plausible(enum action action, struct bytes data) {
    const uint8_t *choice = data.data;
    struct endpoint peer = {(fake.member.table->address & ~0xFFU) | choice[1], choice[2]};
    uint16_t port = GAME_PORT + choice[3] % 4;
    if (action == ODD_WELCOME) {
        uint32_t address = 0x0A000000U | (uint32_t)choice[1] << 16 | (uint32_t)choice[2] << 8 | choice[3];
        relay_sends((struct message){MESSAGE_WELCOME,
                                     .welcome = {CLIENT_ID, UDP_TOKEN, address, ~0U << (24 - choice[0] % 24), 0, 1}});
    } else if (action == DATAGRAM) {
        relay_sends(
            (struct message){MESSAGE_DATAGRAM, .datagram = {choice[0] % 2, peer, port, choice[0] / 2 % 4, data}});
    } else if (action == EXTENDED_WELCOME) {
        relay_extends(CLIENT_ID + choice[0] % 4 / 3, "secret");
    } else if (action == SEGMENT) {
        relay_sends((struct message){MESSAGE_SEGMENT, .segment = segment_from(peer, port, data)});
    } else if (action == FRAGMENT) {
        if (relay_udp())
            relay_sends_udp((struct message){MESSAGE_FRAGMENT, .fragment = fragment_from(data)});
    } else if (action == NEWS) {
        const struct message news[] = {{MESSAGE_PEER_JOINED, .peer = {1 + choice[1] % 2, peer.address, data}},
                                       {MESSAGE_PEER_LEFT, .peer = {.client_id = 1 + choice[1] % 2}},
                                       {MESSAGE_ROSTER, .roster = data},
                                       {.type = MESSAGE_MOVE}};
        relay_sends(news[choice[0] % 4]);
    } else {
        uint32_t id = WIRE_FIRST_DELIVERED_STREAM + data.size % 2;
        relay_sends((struct message){MESSAGE_STREAM_OPEN + choice[0] % 5, .stream = {id, peer, port, 0, data}});
    }
}

// Nothing that a relay sends may lead the hook to any other socket on the machine.
static void check_where_stand_ins_lead(struct endpoint ipx) {
    for (const struct fake_socket *s = fake.sockets; s < fake.sockets + fake.socket_count; s++) {
        bool is_open = s->to.address >= 0x7F010000 && (s->to.port == GAME_PORT || s->to.port == HELPER_PORT);
        if (address_is_loopback(s->to.address) && !is_open && !endpoint_equal(s->to, ipx))
            abort();
    }
}

static void step(enum action action, struct bytes data) {
    const struct os_socket *stream = &fake.member.streams.all[data.size % 2].socket;
    const uint8_t length[] = {0, (uint8_t)data.size},
                  identity[] = {0, 0, 0, CLIENT_ID, 0, 0, UDP_TOKEN >> 8, UDP_TOKEN % 256};
    if (action == RAW_TCP || action == FRAME) {
        arrives(relay_tcp(), (struct bytes){length, action == FRAME ? sizeof length : 0}, data);
    } else if (action == RAW_UDP || action == PACKET) {
        arrives(relay_udp(), (struct bytes){identity, action == PACKET ? sizeof identity : 0}, data);
    } else if (action == WELCOME && relay_tcp()) {
        relay_welcomes(RELAY_UDP_PORT);
    } else if (action >= ODD_WELCOME && action <= NEWS && relay_tcp() && data.size >= 4) {
        plausible(action, data);
    } else if (action == HANG_UP && relay_tcp()) {
        relay_hangs_up();
    } else if (action == GAME_ENDS_STREAM && stream->open) {
        queue_push(&fake_of(stream)->input, data);
        fake_of(stream)->at_end = data.size & 2;
        fake_of(stream)->broken = data.size & 4;
        fake_of(stream)->full = data.size & 8;
    }
    bool has_sockets_to_spare = fake.socket_count < sizeof fake.sockets / sizeof *fake.sockets / 2;
    fake_run_for(action == WAIT && has_sockets_to_spare ? 32 * data.size * data.size : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    fake_reset();
    struct member *member = &fake.member;
    member->settings->helper_ports[0] = HELPER_PORT;
    const struct endpoint ports[] = {{ADDRESS_ANY, GAME_PORT}, {ADDRESS_LOCALHOST, PRIVATE_PORT}};
    for (size_t i = 0; i < sizeof ports / sizeof *ports; i++) {
        calls_bound(member, fake_game_socket(TRANSPORT_UDP, ports[i]), ROUTE_REAL);
        calls_listening(member, fake_game_socket(TRANSPORT_TCP, ports[i]));
    }
    uintptr_t ipx = fake_game_socket(TRANSPORT_UDP, (struct endpoint){0});
    if (!ipx_adopt(member, ipx, 0) || ipx_bind(member, ipx, ports[0]) != IPX_DONE)
        abort();
    fake_run();
    for (size_t at = 0; at + 2 <= size;) {
        struct bytes data = {input + at + 2, earlier(input[at + 1] % 32, size - at - 2)};
        step(input[at] % ACTIONS, data);
        check_where_stand_ins_lead(fake.sockets[ipx].local);
        at += 2 + data.size;
    }

    // Every stand-in belongs to a portal or a live stream.
    size_t owners = fake.member.portals.list->count;
    for (size_t i = 0; i < MAX_STREAMS; i++)
        owners += fake.member.streams.all[i].state != STREAM_FREE;
    if (owners != fake.member.table->stand_in_count)
        abort();
    return 0;
}
