// The game's side of its TCP connections with peers. For each stream the hook holds the other end of a real connection
// with the game, and copies between that and a tunnel. A peer's close is a shutdown there, and its reset a reset.
#pragma once

#include "table.h"
#include "tunnels.h"

enum {
    // connect holds even a non-blocking caller for the peer's answer, so a game freezes for no longer than this.
    STREAMS_ANSWER_MS = 2000,
    STREAMS_STALL_MS = 20000, // how long a stream that the game does not read may hold up the others, or its own reset
    // More than a system's buffers hold. Past that, an exit is waiting for a sender that has not stopped.
    STREAMS_LAST_BYTES = 16 * 1024 * 1024,
};

enum stream_state {
    STREAM_FREE,
    STREAM_ASKING,     // the game called connect, and the peer has yet to answer
    STREAM_AWAITING,   // the peer accepted, and the socket listens for the game
    STREAM_CONNECTING, // a peer called, and the socket is connecting to the game's listener
    STREAM_OPEN,
};

struct stream {
    enum stream_state state;
    struct tunnel *tunnel;
    struct os_socket socket;
    struct endpoint real; // the stand-in for the peer
    uint16_t game_port;
    uint64_t progress_at;

    bool is_behind;   // the game has yet to take some of the peer's bytes
    bool told_game;   // that the peer has closed
    bool game_closed; // and the tunnel has been told

    uint64_t drained_at; // from when a socket with nothing to read means that the game has sent nothing more
    size_t last_bytes;   // taken from the game while winding up
};

struct streams {
    const struct settings *settings;
    struct lanyard_status *status;
    struct tunnels *tunnels;
    struct table *table;
    struct stream all[MAX_STREAMS];
    bool is_winding_up; // the process is exiting, so each stream ends once the game's last bytes are taken
    uint8_t buffer[RECEIVE_BYTES];
};

// Asks peer for a connection from game, and blocks for its answer. Returns whether it accepted. Either way the game
// should connect to *stand_in, where it will be refused if the peer did not; its port is 0 if there is none.
bool streams_dial(struct streams *streams, struct endpoint game, struct endpoint peer, struct endpoint *stand_in);

// The same in two steps that do not block. The first returns the stream's id, and the second is asked until it knows.
enum stream_answer { ANSWER_PENDING, ANSWER_ACCEPTED, ANSWER_REFUSED };
uint32_t streams_ask(struct streams *streams, struct endpoint game, struct endpoint peer, struct endpoint *stand_in,
                     uint64_t now);
enum stream_answer streams_answer(struct streams *streams, uint32_t id, struct endpoint peer, uint64_t now);

// Takes a frame from the relay, and ignores one that is not about a stream.
void streams_deliver(struct streams *streams, const struct message *message, uint64_t now);

void streams_reset_all(struct streams *streams);

void streams_watch(struct streams *streams, struct watch *watch);
void streams_serve(struct streams *streams, uint64_t now);
