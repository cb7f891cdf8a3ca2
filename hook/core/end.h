// One end of a stream, which carries bytes exactly or not at all over a channel that loses, repeats and reorders
// segments. It has no I/O and no clock: its owner feeds it writes, segments and the time, sends whatever end_poll
// gives, and polls again by end_deadline. It is the twin of the Go package internal/stream.
//
// The receiver keeps only bytes that arrive in order and reports any gap, upon which the sender goes back to it. A
// sender that hears nothing asks instead of resending, so a slow channel is never made slower.
#pragma once

#include "flight.h"
#include "wire.h"

// The bytes of one direction from an offset on. It holds no memory when empty.
struct span {
    uint64_t start;
    struct queue bytes;
};

struct end {
    uint64_t window, grown;
    uint64_t *spare;          // what the windows of the owner's streams may still grow by
    uint8_t state, peer_seen; // ours, and how much of it the peer has seen
    uint8_t peer;
    uint8_t reason; // ours, with END_RESET

    struct span out;      // starts at what the peer has acknowledged
    uint64_t next, limit; // the offset to send from, and the peer's window
    struct flight flight;
    bool is_unheard; // bytes were written that the peer will never read
    uint64_t rewound_to, rewound_at;

    struct span in; // starts at what the owner has read
    uint64_t peer_length;
    uint64_t advertised; // the limit that was last sent
    uint64_t grow_at;    // the offset from which the peer knows of the present window
    bool has_gap;

    bool is_dirty;     // the peer should get a segment, even one with no data
    bool is_roused;    // the next one asks for an answer, and for whatever is unacknowledged
    bool is_orphan;    // the peer's owner has gone
    bool is_waiting;   // for the peer to acknowledge something
    uint64_t heard_at; // NEVER while the peer has no reason to speak
    uint64_t ask_at, ask_after;
};

// The peer may send `window` bytes beyond what has been read. While that is what holds the stream back, the window
// grows out of *spare, if that is not NULL.
void end_init(struct end *end, uint64_t window, uint64_t *spare, uint64_t now);
void end_free(struct end *end);

void end_accept(struct end *end);
void end_write(struct end *end, struct bytes data); // however much is queued already
void end_close(struct end *end);
void end_reset(struct end *end, uint8_t reason); // cuts the stream after what has been written
void end_leave(struct end *end);                 // as in TCP, a reset unless the owner has closed and read everything
void end_abandon(struct end *end);               // cuts the stream at once, dropping what the peer has not taken

// The peer's owner has gone. The peer may still have bytes to deliver, but must keep answering.
void end_orphan(struct end *end, uint64_t now);

// The way to the peer has changed, so all that was under way may be lost. This makes up for that in one round trip, and
// forgives the silence so far.
void end_rouse(struct end *end, uint64_t now);

bool end_must_answer(const struct segment *segment);
void end_receive(struct end *end, const struct segment *segment, uint64_t now);

// Fills in all but the envelope of the next segment to send, if there is one. Its data lasts until another call.
bool end_poll(struct end *end, bool may_send_data, struct segment *segment, uint64_t now);
uint64_t end_deadline(const struct end *end);

// The next bytes for the owner.
struct bytes end_peek(const struct end *end);
void end_consume(struct end *end, size_t size);

size_t end_unsent(const struct end *end);
size_t end_sendable(const struct end *end); // of those, what the peer's window and the way allow

// These two are true only once all that arrived has been read.
bool end_is_finished(const struct end *end);
bool end_is_cut(const struct end *end);

// Whether the peer has all that it will take from this end.
bool end_is_settled(const struct end *end);
