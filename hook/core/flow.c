#include "flow.h"

enum {
    HELLO_MS = 1000,   // often enough for any NAT, and for a quick verdict on the path
    SILENCE_MS = 3000, // three hellos, so that one or two lost packets change nothing
};

static const char silent[] = "does not answer over UDP", refused[] = "cannot be reached over UDP",
                  declined[] = "takes no more UDP";

void flow_init(struct flow *flow, struct drops *drops) {
    *flow = (struct flow){.drops = drops, .defect = silent, .fragments.drops = drops};
}

// A stale entry in a NAT can swallow one local port for good, so each round of probing uses a new one. If no socket
// can be had, there is no answer, and so another round.
static void reopen(struct flow *flow, uint64_t now) {
    const struct welcome *welcome = &flow->welcome;
    os_close(&flow->socket);
    if (!flow->is_sealed ||
        seal_start(&flow->seal, (struct bytes){flow->key, sizeof flow->key}, welcome->client_id, welcome->udp_token))
        os_dial(&flow->socket, TRANSPORT_UDP, &flow->relay, welcome->udp_port);
    flow->defect = silent;
    flow->hello_at = now;
    flow->deadline = now + SILENCE_MS;
}

void flow_start(struct flow *flow, uint64_t now) {
    flow->is_started = true;
    flow->last_fragment_id = (uint32_t)now << 12; // ahead of those that an earlier connection has used
    reopen(flow, now);
}

void flow_close(struct flow *flow) {
    os_close(&flow->socket);
    fragments_expire(&flow->fragments, NEVER);
    queue_clear(&flow->datagram);
    queue_clear(&flow->message);
    queue_clear(&flow->packet);
    flow_init(flow, flow->drops);
}

static struct queue *emptied(struct queue *queue) {
    queue_pop(queue, queue->size);
    return queue;
}

static bool wrap(struct flow *flow, const struct message *message) {
    if (flow->is_sealed)
        return wire_put_message(emptied(&flow->message), message) &&
               seal_put(&flow->seal, emptied(&flow->packet), queue_peek(&flow->message));
    struct packet packet = {flow->welcome.client_id, flow->welcome.udp_token, *message};
    return wire_put_packet(emptied(&flow->packet), &packet);
}

// The system reports an ICMP error as the failure of the next call on the socket.
static bool send_packet(struct flow *flow, const struct message *message) {
    if (!flow->socket.open || !wrap(flow, message))
        return false;
    int sent = os_send(&flow->socket, queue_peek(&flow->packet), NULL);
    if (sent == OS_FAILED)
        flow->defect = refused;
    return sent >= 0;
}

void flow_probe(struct flow *flow, uint64_t now) {
    if (flow->is_started && now >= flow->deadline)
        reopen(flow, now);
    if (flow->is_started && now >= flow->hello_at) {
        flow->hello_at = now + HELLO_MS;
        send_packet(flow, &(struct message){.type = MESSAGE_UDP_HELLO});
        fragments_expire(&flow->fragments, now);
    }
}

uint64_t flow_deadline(const struct flow *flow) {
    return flow->is_started ? earlier(flow->hello_at, flow->deadline) : NEVER;
}

static bool send_pieces(struct flow *flow, const struct message *datagram) {
    if (!wire_put_message(emptied(&flow->datagram), datagram))
        return false;
    queue_pop(&flow->datagram, sizeof datagram->type);
    uint8_t count = (uint8_t)((flow->datagram.size + WIRE_PIECE_BYTES - 1) / WIRE_PIECE_BYTES);
    struct fragment fragment = {++flow->last_fragment_id, .count = count};
    for (; fragment.index < count; fragment.index++) {
        fragment.piece = queue_peek(&flow->datagram);
        fragment.piece.size = (size_t)earlier(fragment.piece.size, WIRE_PIECE_BYTES);
        queue_pop(&flow->datagram, fragment.piece.size);
        if (!send_packet(flow, &(struct message){MESSAGE_FRAGMENT, .fragment = fragment}))
            return false;
    }
    return true;
}

bool flow_send(struct flow *flow, const struct message *datagram) {
    if (flow->defect)
        return false;
    bool is_large = flow->may_cut && WIRE_DATAGRAM_HEADER + datagram->datagram.payload.size > WIRE_PIECE_BYTES;
    if (!(is_large ? send_pieces : send_packet)(flow, datagram) && !flow->defect)
        flow->drops->unsent++;
    return !flow->defect;
}

static bool unseal(struct flow *flow, struct bytes input, struct message *message, uint64_t now) {
    enum seal_result result = seal_open(&flow->seal, input, emptied(&flow->message));
    flow->drops->forged += result == SEAL_FORGED;
    flow->drops->replayed += result == SEAL_REPLAYED;
    if (result == SEAL_NEW_PATH)
        flow->hello_at = now;
    return result == SEAL_MESSAGE && wire_parse_message(queue_peek(&flow->message), message);
}

static bool unwrap(const struct flow *flow, struct bytes input, struct message *message) {
    struct packet packet;
    bool is_ours = wire_parse_packet(input, &packet) && packet.client_id == flow->welcome.client_id &&
                   packet.udp_token == flow->welcome.udp_token;
    flow->drops->forged += !is_ours;
    *message = packet.message;
    return is_ours;
}

enum flow_result flow_receive(struct flow *flow, uint8_t buffer[RECEIVE_BYTES], struct message *message, uint64_t now) {
    int size = flow->socket.readable ? os_receive(&flow->socket, buffer, RECEIVE_BYTES, NULL) : OS_WOULD_BLOCK;
    if (size == OS_FAILED)
        flow->defect = refused;
    if (size < 0)
        return FLOW_EMPTY;
    struct bytes input = {buffer, (size_t)size};
    if (!(flow->is_sealed ? unseal(flow, input, message, now) : unwrap(flow, input, message)))
        return FLOW_OTHER;
    if (message->type == MESSAGE_UDP_HELLO_ACK) { // only this proves the path in both directions
        flow->defect = NULL;
        flow->deadline = now + SILENCE_MS;
    } else if (message->type == MESSAGE_UDP_DECLINE) {
        flow->defect = declined;
    } else if (message->type == MESSAGE_FRAGMENT) {
        return fragments_add(&flow->fragments, message->fragment, message, now) ? FLOW_DATAGRAM : FLOW_OTHER;
    }
    return message->type == MESSAGE_DATAGRAM ? FLOW_DATAGRAM : FLOW_OTHER;
}
