// Each message's layout is written once, in code_message. Walking it measures, writes or reads, as the coder says.
#include "wire.h"

#include <string.h>

struct coder {
    enum { MEASURING, WRITING, READING } mode;
    uint8_t *output;
    struct bytes input;
    size_t offset;
    bool failed;
};

static void code_bytes(struct coder *c, struct bytes *field, size_t size) {
    if (c->mode == READING) {
        if (size > c->input.size - c->offset) {
            c->failed = true;
            size = 0;
        }
        *field = (struct bytes){c->input.data + c->offset, size};
    } else if (c->mode == WRITING && size) {
        memcpy(c->output + c->offset, field->data, size);
    }
    c->offset += size;
}

static uint32_t code_integer(struct coder *c, uint32_t value, size_t size) {
    const uint8_t big_endian[] = {(uint8_t)(value >> 24), (uint8_t)(value >> 16), (uint8_t)(value >> 8),
                                  (uint8_t)value};
    struct bytes field = {big_endian + sizeof big_endian - size, size};
    code_bytes(c, &field, size);
    value = 0;
    for (size_t i = 0; i < field.size; i++)
        value = value << 8 | field.data[i];
    return value;
}

static void u8(struct coder *c, uint8_t *field) {
    *field = (uint8_t)code_integer(c, *field, 1);
}

static void u16(struct coder *c, uint16_t *field) {
    *field = (uint16_t)code_integer(c, *field, 2);
}

static void u32(struct coder *c, uint32_t *field) {
    *field = code_integer(c, *field, 4);
}

static void u64(struct coder *c, uint64_t *field) {
    uint64_t high = code_integer(c, (uint32_t)(*field >> 32), 4);
    *field = high << 32 | code_integer(c, (uint32_t)*field, 4);
}

static void string(struct coder *c, struct bytes *field) {
    c->failed |= field->size > UINT16_MAX;
    code_bytes(c, field, code_integer(c, (uint32_t)field->size, 2));
}

static void rest(struct coder *c, struct bytes *field) {
    code_bytes(c, field, c->mode == READING ? c->input.size - c->offset : field->size);
}

static void code_segment(struct coder *c, struct segment *s) {
    u32(c, &s->envelope.peer_id);
    u32(c, &s->envelope.peer.address);
    u16(c, &s->envelope.peer.port);
    u16(c, &s->envelope.local_port);
    u32(c, &s->envelope.id);
    u8(c, &s->state);
    u8(c, &s->seen);
    u8(c, &s->reason);
    u8(c, &s->flags);
    u64(c, &s->length);
    u64(c, &s->ack);
    u64(c, &s->limit);
    u64(c, &s->offset);
    rest(c, &s->data);
}

static void code_message(struct coder *c, struct message *m) {
    u8(c, &m->type);
    switch (m->type) {
    case MESSAGE_HELLO:
        u8(c, &m->hello.version);
        string(c, &m->hello.network);
        string(c, &m->hello.ticket);
        string(c, &m->hello.player);
        u32(c, &m->hello.address);
        u8(c, &m->hello.flags);
        u32(c, &(uint32_t){0}); // the address and port for direct paths, which Lanyard has not
        u16(c, &(uint16_t){0});
        string(c, &m->hello.secret);
        break;
    case MESSAGE_WELCOME:
        u32(c, &m->welcome.client_id);
        u32(c, &m->welcome.udp_token);
        u32(c, &m->welcome.address);
        u32(c, &m->welcome.netmask);
        u16(c, &m->welcome.udp_port);
        u32(c, &m->welcome.ipx_network);
        break;
    case MESSAGE_REJECT:
        u8(c, &m->reject.code);
        string(c, &m->reject.text);
        break;
    case MESSAGE_PEER_JOINED:
        u32(c, &m->peer.client_id);
        u32(c, &m->peer.address);
        string(c, &m->peer.name);
        break;
    case MESSAGE_PEER_LEFT:
        u32(c, &m->peer.client_id);
        break;
    case MESSAGE_PING:
    case MESSAGE_PONG:
        u32(c, &m->nonce);
        break;
    case MESSAGE_DATAGRAM:
        u8(c, &m->datagram.proto);
        u32(c, &m->datagram.peer.address);
        u16(c, &m->datagram.peer.port);
        u16(c, &m->datagram.local_port);
        u8(c, &m->datagram.ipx_type);
        rest(c, &m->datagram.payload);
        break;
    case MESSAGE_STREAM_OPEN:
        u32(c, &m->stream.id);
        u32(c, &m->stream.peer.address);
        u16(c, &m->stream.peer.port);
        u16(c, &m->stream.local_port);
        break;
    case MESSAGE_STREAM_ACCEPT:
    case MESSAGE_STREAM_CLOSE:
        u32(c, &m->stream.id);
        break;
    case MESSAGE_STREAM_REJECT:
        u32(c, &m->stream.id);
        u8(c, &m->stream.reason);
        break;
    case MESSAGE_STREAM_DATA:
        u32(c, &m->stream.id);
        rest(c, &m->stream.data);
        break;
    case MESSAGE_EXTENSIONS:
        u32(c, &m->extensions.max_streams);
        string(c, &m->extensions.secret);
        string(c, &m->extensions.udp_key);
        c->failed |= m->extensions.secret.size > WIRE_MAX_SECRET;
        break;
    case MESSAGE_ROSTER:
        rest(c, &m->roster);
        break;
    case MESSAGE_SEGMENT:
        code_segment(c, &m->segment);
        break;
    case MESSAGE_FRAGMENT:
        u32(c, &m->fragment.id);
        u8(c, &m->fragment.index);
        u8(c, &m->fragment.count);
        rest(c, &m->fragment.piece);
        break;
    default:
        break;
    }
}

// Appends message, and leaves c at the room for its header. Returns the message's size, or 0 on failure.
static size_t put_message(struct coder *c, struct queue *out, size_t header, struct message message) {
    *c = (struct coder){.mode = MEASURING};
    code_message(c, &message);
    size_t size = c->offset;
    uint8_t *room = c->failed || size > UINT16_MAX ? NULL : queue_extend(out, header + size);
    if (!room)
        return 0;
    *c = (struct coder){.mode = WRITING, .output = room, .offset = header};
    code_message(c, &message);
    c->offset = 0;
    return size;
}

bool wire_put_message(struct queue *out, const struct message *message) {
    return put_message(&(struct coder){0}, out, 0, *message) != 0;
}

bool wire_put_frame(struct queue *out, const struct message *message) {
    struct coder c;
    size_t size = put_message(&c, out, WIRE_FRAME_HEADER, *message);
    if (size)
        code_integer(&c, (uint32_t)size, 2);
    return size != 0;
}

bool wire_put_packet(struct queue *out, const struct packet *packet) {
    struct coder c;
    if (!put_message(&c, out, WIRE_PACKET_HEADER, packet->message))
        return false;
    code_integer(&c, packet->client_id, 4);
    code_integer(&c, packet->udp_token, 4);
    return true;
}

size_t wire_frame_size(struct bytes input) {
    if (input.size < WIRE_FRAME_HEADER)
        return 0;
    size_t size = WIRE_FRAME_HEADER + ((size_t)input.data[0] << 8 | input.data[1]);
    return size <= input.size ? size : 0;
}

static bool parse_message(struct bytes input, size_t header, struct message *message) {
    struct coder c = {.mode = READING, .input = input};
    memset(message, 0, sizeof *message);
    code_bytes(&c, &(struct bytes){0}, header);
    code_message(&c, message);
    return !c.failed;
}

bool wire_parse_message(struct bytes input, struct message *message) {
    return parse_message(input, 0, message);
}

bool wire_parse_frame(struct bytes frame, struct message *message) {
    return parse_message(frame, WIRE_FRAME_HEADER, message);
}

bool wire_parse_packet(struct bytes input, struct packet *packet) {
    struct coder c = {.mode = READING, .input = input};
    memset(packet, 0, sizeof *packet);
    u32(&c, &packet->client_id);
    u32(&c, &packet->udp_token);
    code_message(&c, &packet->message);
    return !c.failed;
}

bool wire_roster_has(struct bytes roster, uint32_t client_id) {
    struct coder c = {.mode = READING, .input = roster};
    while (roster.size - c.offset >= sizeof client_id)
        if (code_integer(&c, 0, sizeof client_id) == client_id)
            return true;
    return false;
}
