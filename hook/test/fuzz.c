// Plays a hostile relay against a member whose game has a UDP socket and a listener. The input is a series of steps,
// each an action, a size and that many bytes.
#include "fake_os.h"

#include <stdlib.h>

enum action { RAW_TCP, FRAME, RAW_UDP, PACKET, WELCOME, STREAM_FRAME, GAME_ENDS_STREAM, WAIT, ACTIONS };
enum { GAME_PORT = 0x0101 };

static void arrives(const struct os_socket *socket, struct bytes header, struct bytes body) {
    if (socket->open) {
        queue_push(&fake_of(socket)->input, header);
        queue_push(&fake_of(socket)->input, body);
    }
}

static void step(enum action action, struct bytes data) {
    const struct carrier *carrier = &fake.member.carrier;
    const struct os_socket *stream = &fake.member.streams.all[data.size % 2].socket;
    const uint8_t length[] = {0, (uint8_t)data.size},
                  identity[] = {0, 0, 0, CLIENT_ID, 0, 0, UDP_TOKEN >> 8, UDP_TOKEN % 256};
    if (action == RAW_TCP || action == FRAME) {
        arrives(&carrier->tcp, (struct bytes){length, action == FRAME ? sizeof length : 0}, data);
    } else if (action == RAW_UDP || action == PACKET) {
        arrives(&carrier->udp, (struct bytes){identity, action == PACKET ? sizeof identity : 0}, data);
    } else if (action == WELCOME && carrier->tcp.open) {
        relay_welcomes(RELAY_UDP_PORT);
    } else if (action == STREAM_FRAME && carrier->tcp.open && data.size) {
        // Chance alone would seldom name a peer, the game's port and a live stream.
        uint32_t id = WIRE_FIRST_DELIVERED_STREAM + data.size % 2;
        relay_sends((struct message){MESSAGE_STREAM_OPEN + data.data[0] % 5,
                                     .stream = {id, {PEER_ADDRESS, 1}, GAME_PORT, 0, data}});
    } else if (action == GAME_ENDS_STREAM && stream->open) {
        fake_of(stream)->at_end = data.size & 2;
        fake_of(stream)->broken = data.size & 4;
        fake_of(stream)->full = data.size & 8;
    }
    fake_run_for(action == WAIT ? 1000 * data.size : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    fake_reset();
    calls_bound(&fake.member, fake_game_socket(TRANSPORT_UDP, (struct endpoint){0, GAME_PORT}), ROUTE_REAL);
    calls_listening(&fake.member, fake_game_socket(TRANSPORT_TCP, (struct endpoint){0, GAME_PORT}));
    fake_run();
    for (size_t at = 0; at + 2 <= size;) {
        struct bytes data = {input + at + 2, earlier(input[at + 1] % 32, size - at - 2)};
        step(input[at] % ACTIONS, data);
        at += 2 + data.size;
    }

    // Every stand-in belongs to a portal or a live stream.
    size_t owners = fake.member.portals.count;
    for (size_t i = 0; i < MAX_STREAMS; i++)
        owners += fake.member.streams.all[i].state != STREAM_FREE;
    if (owners != fake.member.table.stand_in_count)
        abort();
    return 0;
}
