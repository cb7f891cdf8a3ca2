#include "test.h"

#include "fake_os.h"

#define TEXT(literal)                                                                                                  \
    { (const uint8_t *)(literal), sizeof(literal) - 1 }

// The bytes are worked out from docs/protocol.md.
static const struct golden {
    const char *frame;
    size_t payload; // trailing bytes that may be missing without the message being cut off
    struct message message;
} goldens[] = {
    {"001e 01 01 0003 6c616e 0001 74 0004 5a6fc3ab 0a0d2505 80 00000000 0000 0001 73",
     0,
     {MESSAGE_HELLO,
      .hello = {1, TEXT("lan"), TEXT("t"), TEXT("Zoë"), OWN_ADDRESS, HELLO_OFFERS_EXTENSIONS, TEXT("s")}}},
    {"0017 02 00000007 deadbeef 0a0d2505 ffffff00 a154 00000001",
     0,
     {MESSAGE_WELCOME, .welcome = {7, 0xDEADBEEF, OWN_ADDRESS, NETMASK, 41300, 1}}},
    {"0008 03 03 0004 66756c6c", 0, {MESSAGE_REJECT, .reject = {3, TEXT("full")}}},
    {"000d 04 00000009 0a0d2507 0002 416c", 0, {MESSAGE_PEER_JOINED, .peer = {9, PEER_ADDRESS, TEXT("Al")}}},
    {"0005 05 00000009", 0, {MESSAGE_PEER_LEFT, .peer = {.client_id = 9}}},
    {"0005 06 01020304", 0, {MESSAGE_PING, .nonce = 0x01020304}},
    {"0005 07 01020304", 0, {MESSAGE_PONG, .nonce = 0x01020304}},
    {"000d 10 01 ffffffff 6d38 1388 04 6869",
     2,
     {MESSAGE_DATAGRAM, .datagram = {PROTO_IPX, {ADDRESS_BROADCAST, 27960}, 5000, 4, TEXT("hi")}}},
    {"000d 20 80000000 0a0d2507 0050 c350",
     0,
     {MESSAGE_STREAM_OPEN, .stream = {0x80000000, {PEER_ADDRESS, 80}, .local_port = 50000}}},
    {"0005 21 00000003", 0, {MESSAGE_STREAM_ACCEPT, .stream = {.id = 3}}},
    {"0006 22 00000003 02", 0, {MESSAGE_STREAM_REJECT, .stream = {3, .reason = STREAM_REFUSED}}},
    {"0008 23 00000003 616263", 3, {MESSAGE_STREAM_DATA, .stream = {3, .data = TEXT("abc")}}},
    {"0005 24 00000003", 0, {MESSAGE_STREAM_CLOSE, .stream = {.id = 3}}},
    {"0001 30", 0, {.type = MESSAGE_LEAVE}},
    {"0001 41", 0, {.type = MESSAGE_UDP_HELLO}},
    {"0001 42", 0, {.type = MESSAGE_UDP_HELLO_ACK}},
    {"000c a0 00000100 0001 73 0002 6b6b", 0, {MESSAGE_EXTENSIONS, .extensions = {256, TEXT("s"), TEXT("kk")}}},
    {"0005 a1 00000009", 4, {MESSAGE_ROSTER, .roster = TEXT("\0\0\0\x09")}},
    {"0001 a2", 0, {.type = MESSAGE_HEARTBEAT}},
    {"0001 a3", 0, {.type = MESSAGE_MOVE}},
    {"0037 a4 00000009 0a0d2507 0050 c350 00000003 09 03 02 01 "
     "0000000100000002 0000000000000003 0000000000000004 0000000100000000 6869",
     2,
     {MESSAGE_SEGMENT, .segment = {{9, {PEER_ADDRESS, 80}, 50000, 3},
                                   END_OPENED | END_RESET,
                                   END_OPENED | END_ACCEPTED,
                                   STREAM_REFUSED,
                                   SEGMENT_ASK,
                                   0x100000002,
                                   3,
                                   4,
                                   0x100000000,
                                   TEXT("hi")}}},
    {"0009 b0 00000005 01 02 6869", 2, {MESSAGE_FRAGMENT, .fragment = {5, 1, 2, TEXT("hi")}}},
    {"0001 b1", 0, {.type = MESSAGE_UDP_DECLINE}},
};
static const struct golden *const goldens_end = goldens + sizeof goldens / sizeof *goldens;

static bool encodes_as(const struct message *message, struct bytes frame) {
    struct queue out = {0};
    bool same = wire_put_frame(&out, message) && same_bytes(queue_peek(&out), frame);
    queue_clear(&out);
    return same;
}

TEST(every_message_has_its_golden_bytes) {
    for (const struct golden *g = goldens; g < goldens_end; g++) {
        struct bytes frame = hex(g->frame);
        struct message parsed;
        CHECK(encodes_as(&g->message, frame));
        CHECK(wire_frame_size(frame) == frame.size);
        CHECK(wire_parse_frame(frame, &parsed) && encodes_as(&parsed, frame));
    }
}

TEST(a_message_that_is_cut_off_is_refused) {
    for (const struct golden *g = goldens; g < goldens_end; g++) {
        struct bytes frame = hex(g->frame);
        for (size_t size = 0; size < frame.size - g->payload; size++) {
            CHECK(wire_frame_size((struct bytes){frame.data, size}) == 0);
            CHECK(!wire_parse_frame((struct bytes){frame.data, size}, &(struct message){0}));
        }
    }
}

TEST(a_packet_has_its_golden_bytes) {
    struct bytes golden = hex("00000007 deadbeef 06 01020304");
    struct packet packet;
    CHECK(wire_parse_packet(golden, &packet));
    CHECK(packet.client_id == 7 && packet.udp_token == 0xDEADBEEF && packet.message.nonce == 0x01020304);
    struct queue out = {0};
    CHECK(wire_put_packet(&out, &packet) && same_bytes(queue_peek(&out), golden));
    queue_clear(&out);
}

TEST(a_frame_too_long_for_its_length_is_not_encoded) {
    static const uint8_t data[UINT16_MAX];
    struct queue out = {0};
    CHECK(!wire_put_frame(&out, &(struct message){MESSAGE_STREAM_DATA, .stream.data = {data, UINT16_MAX - 4}}));
    CHECK(out.size == 0);
    CHECK(wire_put_frame(&out, &(struct message){MESSAGE_STREAM_DATA, .stream.data = {data, UINT16_MAX - 5}}));
    queue_clear(&out);
}
