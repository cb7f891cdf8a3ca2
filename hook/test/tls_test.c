#include "test.h"

#include "../core/tls.h"
#include "fake_os.h"
#include "fake_tls.h"

#include <string.h>

static struct tls *tls;
static struct queue to_client, client_got, relay_got;

static void start(const char *host, const char *fingerprint) {
    tls_free(tls);
    queue_clear(&to_client);
    queue_clear(&client_got);
    queue_clear(&relay_got);
    fake_tls_start();
    tls = tls_start(host, fingerprint ? hex(fingerprint).data : NULL);
}

// Passes bytes both ways until there are none, to the client in pieces of this size.
static void exchange(size_t piece) {
    for (struct queue *output = tls_output(tls); output->size || to_client.size;) {
        fake_tls_receive(queue_peek(output), &relay_got, &to_client);
        queue_pop(output, output->size);
        while (to_client.size) {
            struct bytes input = {queue_peek(&to_client).data, earlier(piece, to_client.size)};
            tls_receive(tls, input, &client_got);
            queue_pop(&to_client, input.size);
        }
    }
}

static void shake_hands(const char *host, const char *fingerprint) {
    start(host, fingerprint);
    exchange(SIZE_MAX);
}

// The link puts some words of its own around the cause.
static bool has_failed(enum tls_state state, const char *cause) {
    return tls_state(tls) == state && strstr(tls_failure(tls), cause) &&
           strlen(tls_failure(tls)) < LANYARD_TEXT_BYTES - 64;
}

static bool keeps_its_secret(void) {
    tls_send(tls, bytes_of("s3cret"));
    return !tls_output(tls)->size;
}

TEST(a_pinned_connection_carries_bytes_however_they_are_cut) {
    static uint8_t long_text[40000];
    for (size_t i = 0; i < sizeof long_text; i++)
        long_text[i] = (uint8_t)(i % 251);
    struct bytes text = {long_text, sizeof long_text};
    const size_t pieces[] = {1, 1000, SIZE_MAX};
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
        start("any.name.", RELAY_FINGERPRINT);
        exchange(pieces[i]);
        CHECK(tls_state(tls) == TLS_OPEN && !fake.judgements);
        CHECK(strcmp(fake_tls_protocol(), "lanyard-pinned") == 0 && strcmp(fake_tls_name(), "any.name") == 0);
        tls_send(tls, text);
        fake_tls_send(text, &to_client);
        fake_tls_close(&to_client);
        exchange(pieces[i]);
        CHECK(same_bytes(queue_peek(&relay_got), text) && same_bytes(queue_peek(&client_got), text));
        CHECK(has_failed(TLS_BROKEN, "it closed the connection"));
    }
}

TEST(a_wrong_fingerprint_is_refused_and_the_one_shown_is_named) {
    char nearly[] = RELAY_FINGERPRINT;
    nearly[63] = nearly[63] == '0' ? '1' : '0';
    shake_hands("relay", nearly);
    CHECK(has_failed(TLS_REFUSED, "its fingerprint is sha256:" RELAY_FINGERPRINT ", not") && keeps_its_secret());
}

TEST(showing_the_right_certificate_without_its_key_is_not_enough) {
    start("relay", RELAY_FINGERPRINT);
    fake_tls_receive(queue_peek(tls_output(tls)), &relay_got, &to_client);
    const size_t hello_done = 9; // the record that follows the signature
    to_client.memory[to_client.size - hello_done - 1] ^= 1;
    tls_receive(tls, queue_peek(&to_client), &client_got);
    CHECK(has_failed(TLS_BROKEN, "TLS failed"));
}

TEST(without_a_fingerprint_the_system_judges) {
    shake_hands("192.0.2.1", NULL);
    CHECK(tls_state(tls) == TLS_OPEN && fake.judgements == 1 && !*fake_tls_protocol() && !*fake_tls_name());
    const char *causes[] = {[OS_UNKNOWN_AUTHORITY] = "not from an authority",
                            "not for the name",
                            "clock",
                            "not fit",
                            "list of authorities"};
    for (fake.verdict = OS_UNKNOWN_AUTHORITY; fake.verdict <= OS_NO_AUTHORITIES; fake.verdict++) {
        shake_hands("::1", NULL);
        CHECK(has_failed(TLS_REFUSED, causes[fake.verdict]) && strstr(tls_failure(tls), "the Fingerprint option"));
        CHECK(keeps_its_secret() && !*fake_tls_name());
    }
}

TEST(nothing_passes_while_the_system_takes_its_time) {
    fake.has_slow_dns = true;
    shake_hands("relay", NULL);
    CHECK(tls_state(tls) == TLS_HANDSHAKING && keeps_its_secret());
    fake.finish_lookup(tls);
    CHECK(tls_state(tls) == TLS_OPEN);

    shake_hands("relay", NULL);
    fake_tls_send(bytes_of("early"), &to_client);
    exchange(SIZE_MAX);
    fake.finish_lookup(tls);
    CHECK(has_failed(TLS_BROKEN, "did not wait") && !client_got.size);

    shake_hands("relay", NULL);
    tls_free(tls);
    fake.finish_lookup(tls); // the sanitizers see that this is the one to free it
    tls = NULL;
}

TEST(altered_bytes_end_a_connection) {
    shake_hands("relay", RELAY_FINGERPRINT);
    fake_tls_send(bytes_of("good"), &to_client);
    fake_tls_send(bytes_of("evil"), &to_client);
    to_client.memory[to_client.start + to_client.size - 1] ^= 1;
    tls_receive(tls, queue_peek(&to_client), &client_got);
    CHECK(has_failed(TLS_BROKEN, "altered") && same_bytes(queue_peek(&client_got), bytes_of("good")));
}

TEST(a_server_without_encryption_is_named) {
    start("relay", RELAY_FINGERPRINT);
    tls_receive(tls, hex("0006 03 04 0002 6e6f"), &client_got);
    tls_receive_end(tls);
    CHECK(has_failed(TLS_REFUSED, "it offers no encryption") && !client_got.size);

    start("relay", NULL);
    tls_receive_end(tls);
    CHECK(has_failed(TLS_BROKEN, "may offer no encryption"));
}

TEST(only_an_alert_that_would_come_again_is_a_refusal) {
    start("relay", NULL);
    tls_receive(tls, hex("15 0303 0002 02 28"), &client_got);
    CHECK(has_failed(TLS_REFUSED, "TLS alert 40"));
    start("relay", NULL);
    tls_receive(tls, hex("15 0303 0002 02 50"), &client_got);
    CHECK(has_failed(TLS_BROKEN, "TLS alert 80"));
}

TEST(no_handshake_starts_without_random_numbers) {
    fake.has_no_randomness = true;
    start("relay", NULL);
    CHECK(has_failed(TLS_BROKEN, "no random numbers") && !tls_output(tls)->size);
}
