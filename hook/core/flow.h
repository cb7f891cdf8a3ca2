// The UDP socket of one connection to a relay: whether packets get through on it, and how datagrams become packets,
// cut into fragments and sealed as need be.
#pragma once

#include "fragments.h"
#include "seal.h"
#include "watch.h"

struct flow {
    struct drops *drops;

    // The connection sets these before flow_start.
    struct os_address relay;
    struct welcome welcome;
    bool is_sealed;
    uint8_t key[SEAL_KEY_BYTES];

    bool is_started;
    bool may_cut;       // the relay takes Fragments
    const char *defect; // why datagrams cannot go this way, or NULL while they can
    uint64_t hello_at, deadline;

    struct os_socket socket;
    struct seal seal;
    struct fragments fragments;
    uint32_t last_fragment_id;
    struct queue datagram, message, packet; // scratch
};

void flow_init(struct flow *flow, struct drops *drops);
void flow_start(struct flow *flow, uint64_t now);
void flow_close(struct flow *flow);

// Keeps testing the path. It is due again at flow_deadline.
void flow_probe(struct flow *flow, uint64_t now);
uint64_t flow_deadline(const struct flow *flow);

// Fails if the flow has a defect, even one that this finds.
bool flow_send(struct flow *flow, const struct message *datagram);

// Reads one packet into the buffer. A datagram lasts until the next call.
enum flow_result { FLOW_EMPTY, FLOW_OTHER, FLOW_DATAGRAM };
enum flow_result flow_receive(struct flow *flow, uint8_t buffer[RECEIVE_BYTES], struct message *message, uint64_t now);
