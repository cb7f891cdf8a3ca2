// The link under TLS.
#include "test.h"

#include "fake_os.h"
#include "fake_tls.h"

#include <string.h>

static const struct lanyard_status *const status = &fake.tree.status;
static struct queue plain;
static struct message got;

static void pin(size_t addresses) {
    fake.addresses = addresses;
    fake.tree.settings.encrypt = fake.tree.settings.is_pinned = true;
    memcpy(fake.tree.settings.fingerprint, hex(RELAY_FINGERPRINT).data, TLS_FINGERPRINT_BYTES);
    fake_run();
}

static bool holds(struct bytes all, const char *text) {
    for (size_t i = 0; i + strlen(text) <= all.size; i++)
        if (memcmp(all.data + i, text, strlen(text)) == 0)
            return true;
    return false;
}

static void relay_shakes_hands(void) {
    queue_clear(&plain);
    fake_tls_start();
    for (struct fake_socket *socket = relay_tcp(); !socket->closed && socket->output.size; fake_run()) {
        CHECK(!holds(queue_peek(&socket->output), "s3cret"));
        fake_tls_receive(queue_peek(&socket->output), &plain, &socket->input);
        queue_clear(&socket->output);
    }
}

static void relay_encrypts(struct message message) {
    struct queue frame = {0};
    wire_put_frame(&frame, &message);
    fake_tls_send(queue_peek(&frame), &relay_tcp()->input);
    queue_clear(&frame);
    fake_run();
}

static void join(void) {
    relay_shakes_hands();
    CHECK(wire_parse_frame(queue_peek(&plain), &got) && same_bytes(got.hello.ticket, bytes_of("s3cret")));
    relay_encrypts(
        (struct message){MESSAGE_WELCOME, .welcome = {CLIENT_ID, UDP_TOKEN, OWN_ADDRESS, NETMASK, RELAY_UDP_PORT, 1}});
    CHECK(status->state == LANYARD_CONNECTED && status->encrypted);
}

static void extend(void) {
    struct extensions extensions = {MAX_STREAMS, bytes_of("secret"), bytes_of("0123456789abcdefghijklmnopqrstuv")};
    relay_encrypts((struct message){MESSAGE_EXTENSIONS, .extensions = extensions});
}

TEST(under_tls_udp_is_sealed_and_a_clear_packet_is_a_counted_forgery) {
    pin(1);
    join();
    extend();
    CHECK(queue_peek(&relay_udp()->output).data[WIRE_PACKET_HEADER] == 0xB2);
    relay_sends_udp((struct message){.type = MESSAGE_UDP_HELLO_ACK});
    CHECK(!status->on_udp && fake.member.link.drops.forged == 1 && status->datagrams_dropped == 1);
}

TEST(under_tls_there_is_no_udp_without_the_extensions) {
    pin(1);
    join();
    relay_encrypts((struct message){.type = MESSAGE_PONG});
    fake_run_for(5000);
    CHECK(!relay_udp());
}

TEST(a_wrong_key_wherever_a_server_answers_ends_the_first_join) {
    pin(3);
    fake.tree.settings.fingerprint[0] ^= 1;
    member_rejoin(&fake.member, true);
    for (int i = 0; i < 3; i++) {
        CHECK(status->state == LANYARD_CONNECTING);
        fake_run();
        relay_shakes_hands();
        CHECK(!plain.size);
    }
    CHECK(status->state == LANYARD_FAILED && !relay_tcp());
    CHECK(strstr(status->error, "cannot trust the relay: its fingerprint is sha256:" RELAY_FINGERPRINT));
}

TEST(a_server_that_only_hangs_up_may_yet_be_the_right_one) {
    pin(2);
    relay_sends((struct message){.type = MESSAGE_PONG}); // in clear text
    relay_hangs_up();
    CHECK(status->state == LANYARD_CONNECTING && strstr(status->error, "offers no encryption"));
    join();
}

TEST(an_impostor_after_the_first_join_is_named_and_outlasted) {
    pin(1);
    join();
    extend();
    fake_run_for(100);
    fake.tree.settings.fingerprint[0] ^= 1;
    relay_hangs_up();
    relay_shakes_hands();
    CHECK(!plain.size && strstr(status->error, "not the one given") && strstr(status->error, "trying again"));
    fake.tree.settings.fingerprint[0] ^= 1;
    fake_run_for(100);
    join();
    CHECK(same_bytes(got.hello.secret, bytes_of("secret")));
}
