#include "plain.h"

// Version 1 has no window in either direction.
#define NO_LIMIT (UINT64_MAX / 2)

static void answer(struct end *end, uint8_t state, uint8_t seen, struct bytes data, uint64_t now) {
    struct segment segment = {.state = END_OPENED | state,
                              .seen = seen,
                              .length = end->peer_length + data.size,
                              .ack = end->next,
                              .limit = NO_LIMIT,
                              .offset = end->peer_length,
                              .data = data};
    end->window = NO_LIMIT;
    end_receive(end, &segment, now);
}

void plain_send(struct link *link, struct end *end, const struct segment *segment, uint64_t now) {
    const struct envelope *to = &segment->envelope;
    struct stream_frame frame = {to->id, to->peer, to->local_port, segment->reason, segment->data};
    bool is_ours = to->id < WIRE_FIRST_DELIVERED_STREAM;
    if (segment->state & END_GONE) {
        frame.reason = STREAM_REFUSED;
        if (!is_ours || end->peer_seen)
            link_send(link, &(struct message){MESSAGE_STREAM_REJECT, .stream = frame}, now);
        return;
    }
    if (segment->seen & END_RESET)
        return;
    uint8_t news = segment->state & (uint8_t)~end->peer_seen;
    if (end_unsent(end)) // the stream's end must follow its last bytes
        news &= END_OPENED | END_ACCEPTED;
    const struct {
        bool is_due;
        uint8_t type;
    } frames[] = {
        {is_ours && news & END_OPENED, MESSAGE_STREAM_OPEN}, {news & END_ACCEPTED, MESSAGE_STREAM_ACCEPT},
        {segment->data.size, MESSAGE_STREAM_DATA},           {news & END_CLOSED, MESSAGE_STREAM_CLOSE},
        {news & END_RESET, MESSAGE_STREAM_REJECT},
    };
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++)
        if (frames[i].is_due)
            link_send(link, &(struct message){frames[i].type, .stream = frame}, now);
    answer(end, 0, news, (struct bytes){0}, now);
}

void plain_receive(struct end *end, const struct message *message, uint64_t now) {
    uint8_t state = message->type == MESSAGE_STREAM_ACCEPT   ? END_ACCEPTED
                    : message->type == MESSAGE_STREAM_CLOSE  ? END_CLOSED
                    : message->type == MESSAGE_STREAM_REJECT ? END_RESET
                                                             : 0;
    bool is_sending = !(end->peer & (END_CLOSED | END_RESET));
    answer(end, state, 0, is_sending ? message->stream.data : (struct bytes){0}, now);
}
