#include "test.h"

#include "../core/seal.h"
#include "fake_os.h"

#include <mbedtls/chachapoly.h>
#include <mbedtls/hkdf.h>
#include <string.h>

static const char key[] = "0123456789abcdefghijklmnopqrstuv";
static struct seal seal;
static struct queue out;
static char first[SEAL_PATH_BYTES];

static void start(void) {
    CHECK(seal_start(&seal, bytes_of(key), CLIENT_ID, UDP_TOKEN));
    memcpy(first, seal.path.name, sizeof first);
}

static uint8_t packet[64];

// As the relay would. A path is 8 letters.
static struct bytes sealed(const char *udp_key, const char *path, uint64_t counter, struct bytes message) {
    uint8_t path_key[32], nonce[12] = {0};
    for (size_t i = 0; i < 8; i++)
        nonce[11 - i] = (uint8_t)(counter >> 8 * i);
    memcpy(packet, (uint8_t[]){0, 0, 0, CLIENT_ID, 0, 0, UDP_TOKEN >> 8, UDP_TOKEN & 0xFF, 0xB2}, 9);
    memcpy(packet + 9, path, 8);
    memcpy(packet + 17, nonce + 4, 8);
    struct bytes info = bytes_of("lanyard to client");
    mbedtls_hkdf(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), packet + 9, 8, bytes_of(udp_key).data, 32, info.data,
                 info.size, path_key, 32);
    mbedtls_chachapoly_context cipher;
    mbedtls_chachapoly_init(&cipher);
    mbedtls_chachapoly_setkey(&cipher, path_key);
    mbedtls_chachapoly_encrypt_and_tag(&cipher, message.size, nonce, packet, 25, message.data, packet + 25,
                                       packet + 25 + message.size);
    return (struct bytes){packet, 25 + message.size + 16};
}

static enum seal_result opens(struct bytes input) {
    queue_clear(&out);
    enum seal_result result = seal_open(&seal, input, &out);
    CHECK((result == SEAL_MESSAGE) == (out.size > 0));
    return result;
}

static enum seal_result gets(const char *path, uint64_t counter) {
    return opens(sealed(key, path, counter, bytes_of("\x42")));
}

static enum seal_result is_offered(const char *path, uint64_t counter, const char *replaces) {
    uint8_t offer[9] = {0xB3};
    memcpy(offer + 1, replaces, 8);
    return opens(sealed(key, path, counter, (struct bytes){offer, sizeof offer}));
}

static struct bytes sends(const char *message) {
    queue_clear(&out);
    CHECK(seal_put(&seal, &out, bytes_of(message)));
    return queue_peek(&out);
}

static void start_on_b(void) {
    start();
    CHECK(is_offered("BBBBBBBB", 0, first) == SEAL_NEW_PATH);
}

// These were made with Go's crypto/hkdf and x/crypto/chacha20poly1305.
TEST(packets_are_those_of_another_implementation) {
    start_on_b();
    CHECK(same_bytes(sends("A"), hex("00000007 000070ce b2 4242424242424242 0000000000000000"
                                     "556a32e1df5ac0dfa721829a17006955fb")));
    CHECK(same_bytes(sends("hello"), hex("00000007 000070ce b2 4242424242424242 0000000000000001"
                                         "9d76febe94d7f89b45fab318edc4c1d6e6c29883a1")));
    CHECK(opens(hex("00000007 000070ce b2 4242424242424242 0102030405060708"
                    "6fee6aca9f6004d01cabbac78a4a884f92cfb92f82")) == SEAL_MESSAGE);
    CHECK(same_bytes(queue_peek(&out), bytes_of("world")));
}

TEST(each_socket_starts_on_a_random_path_or_not_at_all) {
    start();
    CHECK(seal_start(&seal, bytes_of(key), 1, 2) && memcmp(first, seal.path.name, sizeof first) != 0);
    CHECK(!seal_start(&seal, bytes_of(key + 1), 1, 2));
    fake.has_no_randomness = true;
    CHECK(!seal_start(&seal, bytes_of(key), 1, 2));
}

TEST(altered_cut_reflected_and_wrongly_keyed_packets_are_forged) {
    start_on_b();
    struct bytes good = sealed(key, "BBBBBBBB", 1, bytes_of("hello"));
    for (size_t i = 0; i < good.size; i++) {
        packet[i] ^= 0x10;
        CHECK(opens(good) == SEAL_FORGED);
        packet[i] ^= 0x10;
        CHECK(opens((struct bytes){packet, i}) == SEAL_FORGED);
    }
    CHECK(opens(good) == SEAL_MESSAGE); // so none of those moved the window
    CHECK(opens(sealed("another key of thirty-two bytes.", "BBBBBBBB", 2, bytes_of("hello"))) == SEAL_FORGED);
    CHECK(opens(sealed(key, "BBBBBBBB", 2, bytes_of(""))) == SEAL_FORGED);
    struct bytes own = sends("hello");
    memcpy(packet, own.data, own.size);
    CHECK(opens((struct bytes){packet, own.size}) == SEAL_FORGED);
}

TEST(a_counter_is_taken_once_in_any_order_within_the_window) {
    start_on_b();
    CHECK(gets("BBBBBBBB", 0) == SEAL_REPLAYED); // the offer had it
    CHECK(gets("BBBBBBBB", 5) == SEAL_MESSAGE && gets("BBBBBBBB", 3) == SEAL_MESSAGE);
    CHECK(gets("BBBBBBBB", 5) == SEAL_REPLAYED && gets("BBBBBBBB", 3) == SEAL_REPLAYED);
    CHECK(gets("BBBBBBBB", SEAL_WINDOW + 4) == SEAL_MESSAGE && gets("BBBBBBBB", SEAL_WINDOW + 3) == SEAL_MESSAGE);
    CHECK(gets("BBBBBBBB", 4) == SEAL_REPLAYED && gets("BBBBBBBB", 5) == SEAL_REPLAYED);
    CHECK(gets("BBBBBBBB", 6) == SEAL_MESSAGE);
    CHECK(gets("BBBBBBBB", UINT64_MAX) == SEAL_MESSAGE && gets("BBBBBBBB", 7) == SEAL_REPLAYED);
    for (uint64_t behind = 0; behind <= SEAL_WINDOW; behind++)
        CHECK(gets("BBBBBBBB", UINT64_MAX - behind) == (behind % SEAL_WINDOW ? SEAL_MESSAGE : SEAL_REPLAYED));
}

TEST(a_path_is_taken_only_by_an_offer_that_replaces_the_present_one) {
    start();
    CHECK(gets("BBBBBBBB", 9) == SEAL_REPLAYED && is_offered("BBBBBBBB", 0, "AAAAAAAA") == SEAL_REPLAYED);
    CHECK(opens(sealed(key, "BBBBBBBB", 0, bytes_of("\xB3"))) == SEAL_REPLAYED);
    CHECK(memcmp(sends("A").data + 9, first, 8) == 0 && is_offered("BBBBBBBB", 0, first) == SEAL_NEW_PATH);
    sends("A");
    CHECK(is_offered("BBBBBBBB", 1, first) == SEAL_IGNORED);
    CHECK(same_bytes((struct bytes){sends("A").data + 9, 16}, hex("4242424242424242 0000000000000001")));

    CHECK(is_offered("CCCCCCCC", 0, "BBBBBBBB") == SEAL_NEW_PATH && memcmp(sends("A").data + 9, "CCCCCCCC", 8) == 0);
    CHECK(gets("BBBBBBBB", 2) == SEAL_MESSAGE && gets("BBBBBBBB", 1) == SEAL_REPLAYED);
    CHECK(is_offered("DDDDDDDD", 0, "CCCCCCCC") == SEAL_NEW_PATH && gets("BBBBBBBB", 3) == SEAL_REPLAYED);
    CHECK(is_offered("BBBBBBBB", 0, first) == SEAL_REPLAYED && memcmp(sends("A").data + 9, "DDDDDDDD", 8) == 0);
}
