// Streams through a relay that has the extensions. The test's own ends play the peer's.
#include "test.h"

#include "fake_os.h"

enum { PEER_ID = 9, GAME_PORT = 6112, PEER_WINDOW = 64 * 1024 };

static struct member *const member = &fake.member;
static const struct endpoint peer = {PEER_ADDRESS, 80};
static const uint8_t plenty[2 * TUNNEL_WINDOW];
static struct end ends[2];
static bool has_left;
static struct message got;

static struct envelope envelope_of(size_t stream) {
    return (struct envelope){PEER_ID, peer, GAME_PORT, WIRE_FIRST_DELIVERED_STREAM + (uint32_t)stream};
}

static bool peer_listens(void) {
    struct queue *output = &relay_tcp()->output;
    bool has_heard = output->size;
    for (struct bytes frame; (frame = queue_peek(output)).size; queue_pop(output, frame.size)) {
        frame.size = wire_frame_size(frame);
        CHECK(wire_parse_frame(frame, &got) && (got.type < MESSAGE_STREAM_OPEN || got.type > MESSAGE_STREAM_CLOSE));
        has_left |= got.type == MESSAGE_LEAVE;
        if (got.type == MESSAGE_SEGMENT)
            end_receive(&ends[got.segment.envelope.id % 2], &got.segment, fake.now);
    }
    return has_heard;
}

static void converse(void) {
    do {
        for (size_t i = 0; i < 2; i++) {
            for (struct segment segment; ends[i].state && end_poll(&ends[i], true, &segment, fake.now);) {
                segment.envelope = envelope_of(i);
                relay_sends((struct message){MESSAGE_SEGMENT, .segment = segment});
            }
        }
        relay_sends((struct message){.type = MESSAGE_HEARTBEAT});
    } while (peer_listens());
}

static void begin(void) {
    for (size_t i = 0; i < 2; i++) {
        end_free(&ends[i]);
        ends[i] = (struct end){0};
    }
    has_left = false;
    relay_extends(CLIENT_ID, "secret");
    calls_listening(member, fake_game_socket(TRANSPORT_TCP, (struct endpoint){ADDRESS_ANY, GAME_PORT}));
    fake_run_for(100);
}

// Has the peer call the game, and returns the hook's end of the game's connection.
static struct fake_socket *incoming(size_t stream) {
    end_init(&ends[stream], PEER_WINDOW, NULL, fake.now);
    converse();
    CHECK(ends[stream].peer & END_ACCEPTED);
    return fake_of(&member->streams.all[stream].socket);
}

static size_t peer_reads(void) {
    size_t size = end_peek(ends).size;
    end_consume(ends, size);
    converse();
    return size;
}

static void game_exits(void) {
    member->exit = MEMBER_LEAVING;
    member->exit_at = fake.now;
    converse();
}

TEST(a_stream_goes_on_after_a_resume_and_is_then_forgotten) {
    begin();
    struct fake_socket *game = incoming(0);
    queue_push(&game->input, bytes_of("request"));
    game->at_end = true;
    end_write(ends, bytes_of("reply"));
    end_close(ends);
    CHECK(end_poll(ends, true, &got.segment, fake.now)); // which is lost with the relay, as is the request
    fake_run();
    relay_hangs_up();
    relay_extends(CLIENT_ID, "secret");
    converse();
    CHECK(same_bytes(end_peek(ends), bytes_of("request")) && same_bytes(queue_peek(&game->output), bytes_of("reply")));
    CHECK(game->shut && game->closed && !game->reset && !member->tunnels.first && end_is_settled(ends));
}

TEST(a_resume_that_is_too_late_resets_streams) {
    begin();
    const struct fake_socket *game = incoming(0);
    relay_hangs_up();
    CHECK(!game->closed);
    relay_extends(CLIENT_ID + 1, "other");
    CHECK(game->reset && !member->tunnels.first && !relay_gets(MESSAGE_SEGMENT, &got));
}

TEST(a_stalled_stream_holds_a_window_and_holds_up_no_other) {
    begin();
    struct fake_socket *stalled = incoming(0), *other = incoming(1);
    stalled->full = true;
    for (size_t i = 0; i < 2; i++)
        end_write(&ends[i], (struct bytes){plenty, sizeof plenty});
    for (int seconds = 0; seconds < 60; seconds++) {
        converse();
        fake_run_for(1000);
    }
    CHECK(other->output.size == sizeof plenty && end_unsent(ends) == sizeof plenty - TUNNEL_WINDOW);
    stalled->full = false;
    converse();
    CHECK(stalled->output.size == sizeof plenty);
}

TEST(a_peer_that_does_not_read_leaves_data_with_the_game) {
    begin();
    struct fake_socket *game = incoming(0);
    queue_push(&game->input, (struct bytes){plenty, sizeof plenty});
    converse();
    CHECK(game->input.size >= sizeof plenty - PEER_WINDOW - (size_t)2 * RECEIVE_BYTES);
}

TEST(an_exit_waits_for_as_long_as_the_peer_takes_bytes) {
    begin();
    struct fake_socket *game = incoming(0);
    queue_push(&game->input, (struct bytes){plenty, sizeof plenty});
    game->at_end = game->full = true;
    end_write(ends, bytes_of("unread"));
    game_exits();
    size_t total = 0;
    for (; !has_left; total += peer_reads())
        fake_run_for(2000);
    total += peer_reads();
    CHECK(total == sizeof plenty && end_is_finished(ends) && !end_is_cut(ends));
}

TEST(an_exit_gives_up_after_three_seconds_without_progress) {
    begin();
    struct fake_socket *game = incoming(0);
    queue_push(&game->input, (struct bytes){plenty, sizeof plenty});
    game->at_end = true;
    game_exits();
    fake_run_for(2000);
    converse();
    fake_run_for(999);
    converse();
    CHECK(!has_left);
    fake_run_for(1);
    converse();
    CHECK(has_left && peer_reads() == PEER_WINDOW && end_is_cut(ends) && !end_is_finished(ends));
}

TEST(an_exit_waits_for_a_relay_to_restart) {
    begin();
    struct fake_socket *game = incoming(0);
    queue_push(&game->input, bytes_of("last"));
    game->at_end = true;
    member->exit = MEMBER_LEAVING;
    member->exit_at = fake.now;
    for (uint64_t end = fake.now + 8000; fake.now < end;)
        for (relay_hangs_up(); !relay_tcp() && fake.now < end + 1000;)
            fake_run_for(10);
    relay_extends(CLIENT_ID, "secret");
    converse();
    CHECK(has_left && peer_reads() == 4 && end_is_finished(ends));
}

TEST(the_game_is_reset_if_the_process_that_keeps_the_link_is_killed) {
    begin();
    CHECK(incoming(0)->resets_on_close);
}

TEST(an_exit_resets_a_stream_that_the_game_left_open_after_its_bytes) {
    begin();
    queue_push(&incoming(0)->input, bytes_of("last"));
    game_exits();
    CHECK(has_left && peer_reads() == 4 && end_is_cut(ends));
}

TEST(a_stream_is_reset_soon_after_its_peer_has_left) {
    begin();
    const struct fake_socket *game = incoming(0);
    relay_sends((struct message){MESSAGE_PEER_LEFT, .peer = {.client_id = PEER_ID}});
    fake_run_for(1999);
    CHECK(!game->closed);
    fake_run_for(1);
    CHECK(game->reset);
}

// Returns the state with which the hook answers, or 0.
static uint8_t answer_to(struct segment segment) {
    queue_clear(&relay_tcp()->output);
    relay_sends((struct message){MESSAGE_SEGMENT, .segment = segment});
    uint8_t state = 0;
    while (relay_gets(MESSAGE_SEGMENT, &got))
        state = got.segment.state;
    return state;
}

TEST(unknown_streams_and_late_openings_are_gone) {
    begin();
    CHECK(answer_to((struct segment){envelope_of(0), END_OPENED, .seen = END_OPENED}) == 0);
    CHECK(answer_to((struct segment){envelope_of(0), END_OPENED, END_OPENED, .flags = SEGMENT_ASK}) == END_GONE);
    incoming(0)->broken = true;
    converse();
    CHECK(end_is_cut(ends) && !member->tunnels.first);
    CHECK(answer_to((struct segment){envelope_of(0), .state = END_OPENED}) == END_GONE);
}

TEST(another_member_cannot_speak_for_a_stream) {
    begin();
    const struct fake_socket *game = incoming(0);
    struct segment forged = {envelope_of(0), .state = END_GONE};
    forged.envelope.peer_id++;
    CHECK(answer_to(forged) == 0 && !game->closed);
}

TEST(openings_are_refused_with_their_reason) {
    begin();
    struct segment opening = {envelope_of(MAX_STREAMS + 1), .state = END_OPENED};
    opening.envelope.local_port++;
    CHECK(answer_to(opening) & END_RESET && got.segment.reason == STREAM_REFUSED);
    for (size_t i = 0; i < MAX_STREAMS; i++)
        CHECK(answer_to((struct segment){envelope_of(i), .state = END_OPENED}) & END_ACCEPTED);
    CHECK(answer_to((struct segment){envelope_of(MAX_STREAMS), .state = END_OPENED}) & END_RESET);
    CHECK(got.segment.reason == STREAM_LIMIT);
}

static void relay_returns_and_peer_accepts(void) {
    fake_run_for(500);
    relay_extends(CLIENT_ID, "secret");
    CHECK(relay_gets(MESSAGE_SEGMENT, &got) && !got.segment.seen);
    struct envelope envelope = got.segment.envelope;
    CHECK(envelope.id == 1 && envelope.peer_id == 0 && endpoint_equal(envelope.peer, peer));
    envelope.peer_id = PEER_ID;
    answer_to((struct segment){envelope, END_OPENED | END_ACCEPTED, .seen = END_OPENED});
    CHECK(got.segment.envelope.peer_id == PEER_ID);
}

TEST(a_connect_between_two_relays_waits_for_the_second) {
    begin();
    relay_hangs_up();
    fake.while_blocked = relay_returns_and_peer_accepts;
    CHECK(streams_dial(&member->streams, (struct endpoint){ADDRESS_ANY, 5}, peer, &(struct endpoint){0}));
}
