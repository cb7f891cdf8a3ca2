#include "test.h"

#include "fake_os.h"

#include <string.h>

static struct link *const link = &fake.member.link;
static const struct lanyard_status *const status = &fake.tree.status;
static const struct message heartbeat = {.type = MESSAGE_HEARTBEAT}, move = {.type = MESSAGE_MOVE};
static const struct message datagram = {MESSAGE_DATAGRAM, .datagram = {.peer = {PEER_ADDRESS, 1}}};
static struct message got;

// Returns the first relay's connection.
static struct fake_socket *joined(size_t addresses) {
    fake.addresses = addresses;
    relay_extends(CLIENT_ID, "first");
    relay_sends((struct message){MESSAGE_PEER_JOINED, .peer = {9, PEER_ADDRESS, bytes_of("Bo")}});
    fake_run_for(100);
    return relay_tcp();
}

static bool presents(const char *secret) {
    return relay_gets(MESSAGE_HELLO, &got) && same_bytes(got.hello.secret, bytes_of(secret)) &&
           got.hello.address == OWN_ADDRESS;
}

static void sends(struct fake_socket *socket, struct message message) {
    wire_put_frame(&socket->input, &message);
    fake_run();
}

TEST(a_resume_changes_nothing_that_a_watcher_sees_and_uses_the_latest_secret) {
    joined(1);
    uint32_t changes = status->state_changes;
    relay_hangs_up();
    CHECK(presents("first"));
    relay_extends(CLIENT_ID, "second");
    relay_sends((struct message){MESSAGE_ROSTER, .roster = hex("00000008 00000009")});
    fake_run_for(200);
    relay_hangs_up();
    CHECK(presents("second") && status->state_changes == changes && status->peer_count == 1);
    CHECK(strstr(fake.log, "resumed as 10.13.37.5") && !strstr(fake.log, "second"));
}

TEST(a_peer_that_the_roster_lacks_has_left) {
    joined(1);
    relay_sends((struct message){MESSAGE_ROSTER, .roster = hex("00000008")});
    CHECK(status->peer_count == 0 && strstr(fake.log, "left: Bo"));
}

TEST(another_id_or_no_extensions_means_a_new_membership) {
    joined(1);
    relay_hangs_up();
    relay_extends(CLIENT_ID + 1, "second");
    CHECK(status->id == CLIENT_ID + 1 && status->state == LANYARD_CONNECTED && status->peer_count == 0);

    fake_reset();
    joined(1);
    relay_hangs_up();
    relay_welcomes(0);
    CHECK(status->peer_count == 0 && link->dialect == DIALECT_PLAIN);
    fake_run_for(6000);
    relay_hangs_up();
    CHECK(presents("") && status->state == LANYARD_RECONNECTING);
}

TEST(the_lost_relay_is_tried_last_and_a_slow_look_up_is_not_waited_for) {
    joined(3);
    fake.has_slow_dns = true;
    for (size_t i = 0; i < 3; i++) {
        relay_hangs_up();
        fake_run_for(i ? 0 : 100);
        CHECK(relay_tcp()->dialed == (i + 1) % 3 + 1);
    }
}

TEST(the_last_known_addresses_stand_in_for_a_look_up_that_fails) {
    joined(1);
    fake.addresses = 0;
    relay_hangs_up();
    CHECK(fake.lookups == 2 && presents("first"));
}

TEST(attempts_are_at_most_a_second_apart_until_a_resume_is_unlikely) {
    joined(1);
    for (uint64_t end = fake.now + 28000; fake.now < end;) {
        uint64_t tried_at = fake.now;
        for (relay_hangs_up(); !relay_tcp();)
            fake_run_for(10);
        CHECK(fake.now - tried_at <= 1000 && status->state == LANYARD_CONNECTED);
    }
    fake_run_for(2000);
    CHECK(status->state == LANYARD_RECONNECTING && status->peer_count == 0);
    while (!relay_tcp())
        fake_run_for(10);
    relay_extends(CLIENT_ID, "second");
    CHECK(status->state == LANYARD_CONNECTED && strstr(fake.log, "resumed"));
}

TEST(a_relay_that_welcomes_and_hangs_up_is_dialled_ever_less_often) {
    joined(1);
    int attempts = 0;
    for (uint64_t end = fake.now + 5000; fake.now < end; attempts++) {
        for (relay_hangs_up(); !relay_tcp();)
            fake_run_for(10);
        relay_extends(CLIENT_ID, "next");
    }
    CHECK(attempts < 20);
}

TEST(the_old_id_with_another_token_is_a_new_membership) {
    joined(1);
    link->udp_token++;
    relay_hangs_up();
    relay_extends(CLIENT_ID, "second");
    CHECK(status->peer_count == 0 && !strstr(fake.log, "resumed"));
}

TEST(a_silent_relay_is_kept_while_another_is_sought) {
    struct fake_socket *first = joined(2);
    fake_run_for(2399);
    CHECK(relay_tcp() == first);
    fake_run_for(1);
    CHECK(relay_tcp()->dialed == 2 && presents("first") && !first->closed);
    sends(first, heartbeat);
    relay_hangs_up();
    fake_run_for(2000);
    CHECK(relay_tcp() == first);
}

TEST(a_move_lets_go_only_after_the_welcome_and_loses_no_datagram) {
    struct fake_socket *first = joined(2), *first_udp = relay_udp();
    relay_sends(move);
    CHECK(presents("first"));
    queue_clear(&first->output);
    first->full = true;
    link_send(link, &datagram, fake.now);
    relay_extends(CLIENT_ID, "second");
    link_send(link, &datagram, fake.now);
    first->full = false;
    fake_run_for(1999);
    CHECK(relay_gets(MESSAGE_DATAGRAM, &got));

    sends(first, datagram);
    sends(first, (struct message){MESSAGE_PEER_LEFT, .peer = {.client_id = 9}});
    wire_put_packet(&first_udp->input, &(struct packet){CLIENT_ID, UDP_TOKEN, datagram});
    fake_run();
    CHECK(status->datagrams_received == 2 && status->peer_count == 1 && !first->closed);
    fake_run_for(1);
    CHECK(first->closed && first_udp->closed && !*status->error);
    CHECK(same_bytes(queue_peek(&first->output), hex("000b 10 00 0a0d2507 0001 0000 00"))); // and no Leave
}

TEST(moves_may_follow_each_other_closely) {
    struct fake_socket *first = joined(1);
    for (int i = 0; i < 3; i++) {
        relay_sends(move);
        fake_run_for(200);
        CHECK(relay_gets(MESSAGE_HELLO, &got));
        relay_extends(CLIENT_ID, "next");
    }
    CHECK(first->closed && status->peer_count == 1);
}

TEST(a_refused_resume_is_final) {
    joined(1);
    relay_sends(move);
    relay_sends((struct message){MESSAGE_REJECT, .reject = {2, bytes_of("revoked")}});
    CHECK(status->state == LANYARD_FAILED && relay_gets(MESSAGE_LEAVE, &got));
    fake_run_for(60000);
    CHECK(!relay_tcp());
}

TEST(another_network_is_not_shown_the_secret) {
    joined(1);
    member_rejoin(&fake.member, true);
    fake_run();
    CHECK(relay_gets(MESSAGE_LEAVE, &got));
    relay_hangs_up();
    CHECK(presents(""));
}

TEST(an_exit_between_relays_resumes_in_order_to_leave) {
    joined(1);
    relay_hangs_up();
    fake.member.exit = MEMBER_LEAVING;
    fake.member.exit_at = fake.now;
    fake_run_for(1000);
    CHECK(presents("first") && !relay_gets(MESSAGE_LEAVE, &got));
    relay_extends(CLIENT_ID, "second");
    CHECK(relay_gets(MESSAGE_LEAVE, &got));
}

TEST(an_exit_before_the_welcome_sends_leave_too) {
    fake_run();
    fake.member.exit = MEMBER_LEAVING;
    fake_run();
    CHECK(relay_gets(MESSAGE_HELLO, &got) && relay_gets(MESSAGE_LEAVE, &got));
}
