#include "test.h"

#include "fake_os.h"

#define ID WIRE_FIRST_DELIVERED_STREAM

static struct member *const member = &fake.member;
static const struct endpoint peer = {PEER_ADDRESS, 80};
static struct message got;

static void peer_sends(uint8_t type, uint32_t id, const char *data) {
    relay_sends((struct message){type, .stream = {id, peer, 6112, STREAM_REFUSED, bytes_of(data)}});
}

// Has a peer call the game, and returns the hook's end of the game's connection.
static struct fake_socket *incoming(void) {
    relay_welcomes(0);
    calls_listening(member, fake_game_socket(TRANSPORT_TCP, (struct endpoint){ADDRESS_ANY, 6112}));
    peer_sends(MESSAGE_STREAM_OPEN, ID, "");
    CHECK(relay_gets(MESSAGE_STREAM_ACCEPT, &got) && got.stream.id == ID);
    return fake_of(&member->streams.all[0].socket);
}

static bool has_got(const struct fake_socket *socket, const char *data) {
    return same_bytes(queue_peek(&socket->output), bytes_of(data));
}

TEST(each_direction_closes_by_itself) {
    struct fake_socket *game = incoming();
    peer_sends(MESSAGE_STREAM_DATA, ID, "request");
    peer_sends(MESSAGE_STREAM_CLOSE, ID, "");
    CHECK(has_got(game, "request") && game->shut && !game->closed);
    queue_push(&game->input, bytes_of("reply"));
    game->at_end = true;
    fake_run();
    CHECK(relay_gets(MESSAGE_STREAM_DATA, &got) && same_bytes(got.stream.data, bytes_of("reply")));
    CHECK(relay_gets(MESSAGE_STREAM_CLOSE, &got));
    CHECK(game->closed && !game->reset && member->table->stand_in_count == 0);
}

TEST(a_reset_follows_the_data_that_did_arrive) {
    struct fake_socket *game = incoming();
    game->full = true;
    peer_sends(MESSAGE_STREAM_DATA, ID, "half");
    peer_sends(MESSAGE_STREAM_REJECT, ID, "");
    CHECK(!game->closed);
    game->full = false;
    fake_run();
    CHECK(has_got(game, "half") && game->reset && !game->shut && !relay_gets(MESSAGE_STREAM_REJECT, &got));
}

TEST(the_games_reset_reaches_the_peer) {
    incoming()->broken = true;
    fake_run();
    CHECK(relay_gets(MESSAGE_STREAM_REJECT, &got) && got.stream.id == ID);
}

TEST(a_stream_outlives_peer_left_but_not_the_link) {
    struct fake_socket *game = incoming();
    relay_sends((struct message){MESSAGE_PEER_JOINED, .peer = {9, PEER_ADDRESS, bytes_of("Bo")}});
    relay_sends((struct message){MESSAGE_PEER_LEFT, .peer = {.client_id = 9}});
    peer_sends(MESSAGE_STREAM_DATA, ID, "late");
    CHECK(has_got(game, "late") && !game->closed);
    relay_hangs_up();
    CHECK(game->reset && !game->shut);
}

TEST(streams_past_the_limit_are_refused_as_such) {
    incoming();
    for (uint32_t i = 1; i <= MAX_STREAMS; i++)
        peer_sends(MESSAGE_STREAM_OPEN, ID + i, "");
    CHECK(relay_gets(MESSAGE_STREAM_REJECT, &got) && got.stream.id == ID + MAX_STREAMS);
    CHECK(got.stream.reason == STREAM_LIMIT);
}

TEST(a_game_that_does_not_read_pauses_the_link_and_is_reset_in_the_end) {
    static const uint8_t data[60000];
    struct fake_socket *game = incoming();
    game->full = true;
    for (size_t sent = 0; sent <= TUNNELS_BACKLOG_BYTES; sent += sizeof data)
        relay_sends((struct message){MESSAGE_STREAM_DATA, .stream = {ID, .data = {data, sizeof data}}});
    relay_sends((struct message){.type = MESSAGE_PING});
    fake_run_for(STREAMS_STALL_MS - 1);
    CHECK(!game->closed && !relay_gets(MESSAGE_PONG, &got));
    fake_run_for(1);
    CHECK(game->reset && relay_gets(MESSAGE_STREAM_REJECT, &got) && relay_gets(MESSAGE_PONG, &got));
}

TEST(a_slow_link_leaves_data_with_the_game) {
    static const uint8_t data[1024 * 1024];
    struct fake_socket *game = incoming();
    relay_tcp()->full = true;
    queue_push(&game->input, (struct bytes){data, sizeof data});
    fake_run();
    CHECK(game->input.size > sizeof data * 3 / 4);
    relay_tcp()->full = false;
    fake_run();
    CHECK(game->input.size == 0);
}

static uint8_t answer;

static void peer_answers(void) {
    fake_run();
    CHECK(relay_gets(MESSAGE_STREAM_OPEN, &got) && endpoint_equal(got.stream.peer, peer));
    peer_sends(MESSAGE_STREAM_DATA, got.stream.id, "banner");
    peer_sends(answer, got.stream.id, "");
}

static void peer_is_silent(void) {
    fake_run_for(100);
}

// Has the game call a peer, and returns the socket to which it is told to connect.
static struct fake_socket *outgoing(uint8_t peers_answer, uintptr_t *handle) {
    relay_welcomes(0);
    answer = peers_answer;
    fake.while_blocked = answer ? peer_answers : peer_is_silent;
    *handle = fake_game_socket(TRANSPORT_TCP, (struct endpoint){0});
    struct endpoint to = peer;
    CHECK(calls_connect(member, *handle, &to) == ROUTE_STAND_IN && endpoint_equal(to, fake.sockets[*handle + 1].local));
    return &fake.sockets[*handle + 1];
}

TEST(connect_leads_to_a_listener_that_takes_only_the_game) {
    uintptr_t handle;
    struct fake_socket *stand_in = outgoing(MESSAGE_STREAM_ACCEPT, &handle);
    CHECK(stand_in->listening && got.stream.local_port == fake.sockets[handle].local.port);
    for (int off_by = 1; off_by >= 0; off_by--) {
        stand_in->from = (struct endpoint){ADDRESS_LOCALHOST, (uint16_t)(got.stream.local_port + off_by)};
        stand_in->has_caller = true;
        fake_run();
    }
    CHECK(stand_in[1].reset && has_got(&stand_in[1], "") && has_got(&stand_in[2], "banner"));
}

TEST(a_repeated_connect_opens_no_second_stream) {
    uintptr_t handle;
    const struct fake_socket *stand_in = outgoing(MESSAGE_STREAM_ACCEPT, &handle);
    struct endpoint to = peer;
    CHECK(calls_connect(member, handle, &to) == ROUTE_STAND_IN && endpoint_equal(to, stand_in->local));
    CHECK(member->table->stand_in_count == 1);
}

TEST(a_refused_connect_leads_to_a_closed_port) {
    const struct fake_socket *stand_in = outgoing(MESSAGE_STREAM_REJECT, &(uintptr_t){0});
    CHECK(stand_in->closed && !stand_in->listening);
}

TEST(an_unanswered_connect_holds_the_game_for_two_seconds) {
    uint64_t start = fake.now;
    CHECK(outgoing(0, &(uintptr_t){0})->closed && fake.now == start + 2000);
    fake_run();
    CHECK(relay_gets(MESSAGE_STREAM_OPEN, &got) && relay_gets(MESSAGE_STREAM_REJECT, &got));
}
