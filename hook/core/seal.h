// The client's side of Sealed packets, as docs/protocol.md describes them, for one UDP socket.
// A message here is its type and body.
#pragma once

#include "bytes.h"

enum {
    SEAL_KEY_BYTES = 32,
    SEAL_PATH_BYTES = 8,
    SEAL_WINDOW = 1024, // how far behind the latest a packet may come
};

struct seal_path {
    uint8_t name[SEAL_PATH_BYTES];
    uint8_t send_key[SEAL_KEY_BYTES], receive_key[SEAL_KEY_BYTES];
    uint64_t sent, highest;        // the latter is a counter that has been received, or 0
    uint8_t seen[SEAL_WINDOW / 8]; // a ring of bits, by counter
};

// It holds no pointers, so it may be copied, though only one copy may then send.
struct seal {
    uint8_t key[SEAL_KEY_BYTES];
    uint32_t client_id, udp_token;
    struct seal_path path, former;
    bool has_former;
};

// Starts on a new random path. This fails if the key has the wrong size, or the system gives no random numbers.
bool seal_start(struct seal *seal, struct bytes udp_key, uint32_t client_id, uint32_t udp_token);

// Appends a whole packet to out. This fails, adding nothing, if memory has run out.
bool seal_put(struct seal *seal, struct queue *out, struct bytes message);

enum seal_result {
    SEAL_MESSAGE,
    SEAL_NEW_PATH, // the relay's offer is taken: send a UdpHello
    SEAL_IGNORED,  // a further offer of a path that is taken already, or memory has run out
    SEAL_FORGED,   // not a Sealed packet of this member's, altered, or under another key
    SEAL_REPLAYED, // genuine, but seen before, too old, or on a path that is not in use
};

// Opens a whole packet. Only for SEAL_MESSAGE is anything appended to out, and then at least the type.
enum seal_result seal_open(struct seal *seal, struct bytes packet, struct queue *out);
