// The codec of protocol version 1 and its extensions, as docs/protocol.md describes it.
#pragma once

#include "bytes.h"
#include "endpoint.h"

enum {
    WIRE_VERSION = 1,
    WIRE_FRAME_HEADER = 2,     // the length
    WIRE_PACKET_HEADER = 8,    // client id and UDP token
    WIRE_DATAGRAM_HEADER = 10, // of its body, before the payload
    WIRE_MAX_PAYLOAD = 60000,
    WIRE_MAX_SECRET = 255,
    WIRE_MAX_SEGMENT_DATA = 16 * 1024,
    WIRE_PIECE_BYTES = 1184, // of every Fragment but a datagram's last
    WIRE_MAX_PIECES = 56,
};

// A client numbers the streams that it opens below this. Those that peers open come with ids from here up.
#define WIRE_FIRST_DELIVERED_STREAM 0x80000000U

enum message_type {
    MESSAGE_HELLO = 0x01,
    MESSAGE_WELCOME = 0x02,
    MESSAGE_REJECT = 0x03,
    MESSAGE_PEER_JOINED = 0x04,
    MESSAGE_PEER_LEFT = 0x05,
    MESSAGE_PING = 0x06,
    MESSAGE_PONG = 0x07,
    MESSAGE_DATAGRAM = 0x10,
    MESSAGE_STREAM_OPEN = 0x20,
    MESSAGE_STREAM_ACCEPT = 0x21,
    MESSAGE_STREAM_REJECT = 0x22,
    MESSAGE_STREAM_DATA = 0x23,
    MESSAGE_STREAM_CLOSE = 0x24,
    MESSAGE_LEAVE = 0x30,
    MESSAGE_UDP_HELLO = 0x41,
    MESSAGE_UDP_HELLO_ACK = 0x42,
    MESSAGE_EXTENSIONS = 0xA0,
    MESSAGE_ROSTER = 0xA1,
    MESSAGE_HEARTBEAT = 0xA2,
    MESSAGE_MOVE = 0xA3,
    MESSAGE_SEGMENT = 0xA4,
    MESSAGE_FRAGMENT = 0xB0,
    MESSAGE_UDP_DECLINE = 0xB1,
};

enum { PROTO_UDP = 0, PROTO_IPX = 1 };
enum { CAST_UNICAST = 0, CAST_BROADCAST = 1, CAST_MULTICAST = 2 }; // the ipx_type of a UDP datagram
enum { STREAM_NO_PEER = 1, STREAM_REFUSED = 2, STREAM_LIMIT = 3 };
enum { HELLO_OFFERS_EXTENSIONS = 0x80 };
enum { SEGMENT_ASK = 1, SEGMENT_GAP = 2, SEGMENT_BLOCKED = 4 };

// What has happened at one end of a stream. Bits are set and never cleared.
enum { END_OPENED = 1, END_ACCEPTED = 2, END_CLOSED = 4, END_RESET = 8, END_LEFT = 16, END_GONE = 32 };

struct hello {
    uint8_t version;
    struct bytes network, ticket, player;
    uint32_t address;
    uint8_t flags;
    struct bytes secret; // of the membership to resume
};

struct welcome {
    uint32_t client_id, udp_token, address, netmask;
    uint16_t udp_port;
    uint32_t ipx_network;
};

struct reject {
    uint8_t code;
    struct bytes text;
};

struct peer_news {
    uint32_t client_id, address;
    struct bytes name;
};

struct datagram {
    uint8_t proto;
    struct endpoint peer;
    uint16_t local_port;
    uint8_t ipx_type;
    struct bytes payload;
};

struct stream_frame {
    uint32_t id;
    struct endpoint peer; // StreamOpen
    uint16_t local_port;  // StreamOpen
    uint8_t reason;       // StreamReject
    struct bytes data;    // StreamData
};

struct extensions {
    uint32_t max_streams;
    struct bytes secret, udp_key;
};

// Which stream a segment belongs to.
struct envelope {
    uint32_t peer_id; // 0 until the peer has answered an opening
    struct endpoint peer;
    uint16_t local_port;
    uint32_t id;
};

struct segment {
    struct envelope envelope;
    uint8_t state, seen, reason, flags;
    uint64_t length, ack, limit, offset;
    struct bytes data;
};

struct fragment {
    uint32_t id;
    uint8_t index, count;
    struct bytes piece;
};

struct message {
    uint8_t type;
    union {
        struct hello hello;
        struct welcome welcome;
        struct reject reject;
        struct peer_news peer;
        uint32_t nonce;
        struct datagram datagram;
        struct stream_frame stream;
        struct extensions extensions;
        struct bytes roster; // see wire_roster_has
        struct segment segment;
        struct fragment fragment;
    };
};

struct packet {
    uint32_t client_id, udp_token;
    struct message message;
};

// These append to out. They fail, adding nothing, if the message is too long or memory has run out.
bool wire_put_message(struct queue *out, const struct message *message); // its type and body alone
bool wire_put_frame(struct queue *out, const struct message *message);
bool wire_put_packet(struct queue *out, const struct packet *packet);

// The size, header included, of the frame that input starts with, or 0 if it has not all arrived.
size_t wire_frame_size(struct bytes input);

// These fail if the input is cut off. The result borrows from the input. An unknown type has no fields.
bool wire_parse_message(struct bytes input, struct message *message);
bool wire_parse_frame(struct bytes frame, struct message *message);
bool wire_parse_packet(struct bytes input, struct packet *packet);

bool wire_roster_has(struct bytes roster, uint32_t client_id);
