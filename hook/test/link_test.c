#include "test.h"

#include "fake_os.h"

#include <string.h>

static struct link *const link = &fake.member.link;
static struct message got;

static void arrives(struct fake_socket *socket, struct bytes input) {
    queue_push(&socket->input, input);
    fake_run();
}

static struct message datagram(struct bytes payload) {
    return (struct message){MESSAGE_DATAGRAM, .datagram = {.peer = {PEER_ADDRESS, 1}, .payload = payload}};
}

static bool announces_path(const struct message *message) {
    return message->type == MESSAGE_DATAGRAM && message->datagram.peer.address == OWN_ADDRESS &&
           !message->datagram.payload.size;
}

static struct message last_packet(void) {
    struct packet packet;
    CHECK(wire_parse_packet(queue_peek(&relay_udp()->output), &packet));
    CHECK(packet.client_id == CLIENT_ID && packet.udp_token == UDP_TOKEN);
    return packet.message;
}

TEST(hello_comes_first_and_the_ticket_is_not_logged) {
    fake_run();
    CHECK(same_bytes(queue_peek(&relay_tcp()->output),
                     hex("0020 01 01 0003 6c616e 0006 733363726574 0002 416c 00000000 80 00000000 0000 0000")));
    relay_welcomes(0);
    CHECK(strstr(fake.log, "joined as 10.13.37.5\n") && !strstr(fake.log, "s3cret"));
}

TEST(frames_may_arrive_a_byte_at_a_time_and_unknown_ones_are_ignored) {
    relay_welcomes(0);
    struct bytes input = hex("0003 f0 ffff  0005 06 00000009");
    for (size_t i = 0; i < input.size; i++)
        arrives(relay_tcp(), (struct bytes){input.data + i, 1});
    CHECK(relay_gets(MESSAGE_PONG, &got) && got.nonce == 9);
}

TEST(an_empty_frame_ends_the_connection) {
    relay_welcomes(0);
    struct fake_socket *first = relay_tcp();
    arrives(first, hex("0000"));
    CHECK(first->closed && strstr(fake.log, "malformed"));
}

TEST(every_address_is_tried_before_the_name_is_resolved_again) {
    fake.addresses = 3;
    fake_run();
    CHECK(relay_tcp()->dialed == 1);
    relay_hangs_up();
    CHECK(relay_tcp()->dialed == 2);
    fake_run_for(10000); // with no Welcome
    CHECK(relay_tcp()->dialed == 3 && fake.lookups == 1);
    relay_hangs_up();
    CHECK(relay_tcp()->dialed == 1 && fake.lookups == 2);
}

TEST(retries_start_at_once_and_back_off_with_jitter) {
    fake.addresses = 0;
    fake_run();
    CHECK(fake.lookups == 2);
    uint64_t last_wait = 0;
    for (uint64_t span = 500, i = 0; i < 80; i++, span = earlier(2 * span, 30000)) {
        uint64_t wait = fake.member.watch.deadline - fake.now;
        CHECK(wait >= span / 2 && wait <= span && wait != last_wait);
        fake_run_for(last_wait = wait);
    }
}

TEST(a_reconnect_comes_at_once_and_asks_for_the_same_address) {
    for (int i = 0; i < 3; i++) {
        relay_welcomes(0);
        fake_run_for(6000);
        relay_hangs_up();
        CHECK(relay_gets(MESSAGE_HELLO, &got) && got.hello.address == OWN_ADDRESS);
    }
}

TEST(a_relay_that_welcomes_and_hangs_up_is_not_hammered) {
    for (int i = 0; i < 2; i++) {
        relay_welcomes(0);
        relay_hangs_up();
    }
    CHECK(!relay_tcp());
}

TEST(any_reject_is_final_and_its_text_stays_text) {
    fake.addresses = 2;
    fake_run();
    relay_sends((struct message){MESSAGE_REJECT, .reject = {99, bytes_of("Zoë\n\x1B[2J\xC2\x9B\xFF%s")}});
    fake_run_for(3600000);
    CHECK(link->state == LINK_ENDED && fake.socket_count == 1);
    CHECK(strstr(fake.log, "rejected by the relay (code 99): Zoë??[2J???%s\n"));
}

TEST(a_welcome_that_would_capture_real_traffic_is_refused) {
    const struct {
        uint32_t address, prefix;
    } bad[] = {{OWN_ADDRESS, 0}, {OWN_ADDRESS, 7}, {OWN_ADDRESS, 31}, {0x7F000005, 24}, {0x0A0D25FF, 24}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        fake_reset();
        fake_run();
        uint32_t netmask = ~(UINT32_MAX >> bad[i].prefix);
        relay_sends((struct message){MESSAGE_WELCOME, .welcome = {.address = bad[i].address, .netmask = netmask}});
        CHECK(!fake.member.table->address && strstr(fake.log, "unusable address"));
    }
}

TEST(a_silent_relay_is_pinged_and_then_given_up) {
    relay_welcomes(0);
    fake_run_for(10000);
    CHECK(relay_gets(MESSAGE_PING, &got));
    CHECK(relay_gets(MESSAGE_DATAGRAM, &got) && announces_path(&got));
    relay_sends((struct message){.type = MESSAGE_PONG});
    fake_run_for(29999);
    CHECK(link->current && !relay_udp());
    fake_run_for(1);
    CHECK(!link->current && relay_gets(MESSAGE_HELLO, &got));
}

TEST(datagrams_move_to_udp_once_it_is_answered) {
    relay_welcomes(RELAY_UDP_PORT);
    fake_run_for(2000);
    CHECK(relay_udp()->to.port == RELAY_UDP_PORT && relay_udp()->sends == 3);
    CHECK(last_packet().type == MESSAGE_UDP_HELLO);
    arrives(relay_udp(), hex("00000007 00000bad 42"));
    CHECK(!link->status->on_udp);

    relay_sends_udp((struct message){.type = MESSAGE_UDP_HELLO_ACK});
    got = last_packet();
    CHECK(announces_path(&got));
    got = datagram(bytes_of("hi"));
    link_send(link, &got, fake.now);
    CHECK(same_bytes(last_packet().datagram.payload, bytes_of("hi")));
}

TEST(datagrams_fall_back_to_tcp_and_probing_goes_on_from_new_ports) {
    relay_welcomes(RELAY_UDP_PORT);
    relay_sends_udp((struct message){.type = MESSAGE_UDP_HELLO_ACK});
    const struct fake_socket *first = relay_udp();
    fake_run_for(2999);
    CHECK(link->status->on_udp);
    fake_run_for(1);
    CHECK(relay_gets(MESSAGE_DATAGRAM, &got) && announces_path(&got));
    const struct fake_socket *second = relay_udp();
    CHECK(first->closed && last_packet().type == MESSAGE_UDP_HELLO);
    fake_run_for(3000);
    CHECK(second->closed && !link->status->on_udp);
    relay_sends_udp((struct message){.type = MESSAGE_UDP_HELLO_ACK});
    CHECK(link->status->on_udp);
}

TEST(control_frames_and_datagrams_overtake_stream_data) {
    relay_welcomes(0);
    queue_clear(&relay_tcp()->output);
    const uint8_t types[] = {MESSAGE_STREAM_DATA, MESSAGE_STREAM_REJECT, MESSAGE_DATAGRAM, MESSAGE_STREAM_ACCEPT};
    for (size_t i = 0; i < sizeof types; i++)
        link_send(link, &(struct message){types[i], .stream = {0}}, fake.now);
    fake_run();
    CHECK(relay_gets(MESSAGE_STREAM_ACCEPT, &got) && relay_gets(MESSAGE_DATAGRAM, &got));
    CHECK(relay_gets(MESSAGE_STREAM_DATA, &got) && relay_gets(MESSAGE_STREAM_REJECT, &got));
}

// Sends numbered datagrams while the connection takes nothing for a time, and returns how many arrive.
static unsigned survivors_of_burst(unsigned count, uint64_t stall_ms) {
    relay_welcomes(0);
    relay_tcp()->full = true;
    for (unsigned payload[64] = {0}; payload[0] < count; payload[0]++) {
        got = datagram((struct bytes){(const uint8_t *)payload, sizeof payload});
        link_send(link, &got, fake.now);
    }
    fake_run_for(stall_ms);
    relay_tcp()->full = false;
    fake_run();
    unsigned arrived = 0;
    while (relay_gets(MESSAGE_DATAGRAM, &got))
        arrived++;
    CHECK(arrived + link->drops.overflow + link->drops.stale == count);
    return arrived;
}

TEST(a_burst_waits_whole_for_a_slow_connection) {
    CHECK(survivors_of_burst(1024, 500) == 1024);
}

TEST(datagrams_are_not_hoarded_past_a_size) {
    CHECK(survivors_of_burst(10000, 500) * 256 <= OUTBOX_DATAGRAM_BYTES && link->drops.stale == 0);
}

TEST(datagrams_are_not_hoarded_past_an_age) {
    CHECK(survivors_of_burst(1024, 1500) <= 32 && link->drops.overflow == 0); // one batch was on its way
}
