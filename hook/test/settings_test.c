#include "test.h"

#include "fake_os.h"

#include <string.h>

static const char *const *environment;
static struct settings settings;

static const char *lookup(const char *variable) {
    for (const char *const *pair = environment; *pair; pair += 2)
        if (strcmp(pair[0], variable) == 0)
            return pair[1];
    return NULL;
}

// Takes variables and their values in turn.
#define OVERRIDE(...) (environment = (const char *const[]){__VA_ARGS__, NULL}, settings_override(&settings, lookup))

static bool sets(const char *key, const char *value) {
    settings = settings_default();
    return !settings_set(&settings, settings_option("NetworkRelay", key), value);
}

static bool is_server(const char *text, const char *host, uint16_t port) {
    return sets("Server", text) && strcmp(settings.host, host) == 0 && settings_port(&settings) == port;
}

TEST(a_server_may_name_its_port) {
    CHECK(is_server("relay", "relay", 41300) && is_server("relay:65535", "relay", 65535));
    CHECK(is_server("::1", "::1", 41300) && is_server("[::1]", "::1", 41300) && is_server("[::1]:5", "::1", 5));
}

TEST(a_bad_server_is_refused) {
    const char *bad[] = {"", ":1", "relay:", "relay:0", "relay:65536", "relay:1x", "[::1", "[::1]x", "a b", "a://b:1"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        CHECK(!sets("Server", bad[i]) && !*settings.host);
}

TEST(an_address_is_four_bytes) {
    CHECK(sets("Address", "10.13.37.5") && settings.address == OWN_ADDRESS);
    const char *bad[] = {"10.13.37", "10.13.37.256", "10.13.37.5.", "10..37.5", "me"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        CHECK(!sets("Address", bad[i]) && !settings.address);
}

TEST(variables_override_key_by_key) {
    CHECK(sets("Server", "old:1"));
    OVERRIDE("LANYARD_NETWORK", "lan", "LANYARD_PORT", "2", "LANYARD_UDP", "off");
    CHECK(settings_port(&settings) == 1 && !settings_are_usable(&settings));
    OVERRIDE("LANYARD_SERVER", "new", "LANYARD_NETWORK", "", "LANYARD_UDP", "perhaps");
    CHECK(strcmp(settings.host, "new") == 0 && settings_port(&settings) == 2 && settings_are_usable(&settings));
    CHECK(strcmp(settings.network, "lan") == 0 && settings.no_udp && strstr(fake.log, "LANYARD_UDP must be true or"));
    OVERRIDE("LANYARD_SERVER", "new", "LANYARD_ENABLED", "false");
    CHECK(!settings_are_usable(&settings));
}

TEST(a_missing_server_is_named) {
    CHECK(sets("Enabled", "true") && !settings_are_usable(&settings) && strstr(fake.log, "no server"));
}

TEST(a_ticket_too_long_for_hello_is_refused_unseen) {
    static char long_ticket[SETTINGS_HELLO_TEXT + 2];
    memset(long_ticket, 'x', sizeof long_ticket - 1);
    CHECK(!sets("Ticket", long_ticket));
    OVERRIDE("LANYARD_SERVER", "relay", "LANYARD_NAME", "Al", "LANYARD_TICKET", long_ticket + 1);
    CHECK(!settings_are_usable(&settings) && strstr(fake.log, "longer than") && !strstr(fake.log, "xx"));
}

#define DIGITS "00112233445566778899aabbccddeeff00112233445566778899AABBCCDDEEFF"

TEST(a_fingerprint_turns_encryption_on_for_good) {
    CHECK(sets("Fingerprint", " \tSHA256:" DIGITS "\r\n") && settings.encrypt && settings.is_pinned);
    CHECK(same_bytes((struct bytes){settings.fingerprint, sizeof settings.fingerprint}, hex(DIGITS)));
    OVERRIDE("LANYARD_SERVER", "relay", "LANYARD_ENCRYPT", "false", "LANYARD_FINGERPRINT", "");
    CHECK(settings.encrypt && settings.is_pinned && settings_are_usable(&settings));
    CHECK(sets("Encrypt", "yes") && settings.encrypt && !settings.is_pinned);
}

TEST(nothing_is_joined_with_a_malformed_wish_for_encryption) {
    const char *bad[] = {" ", "sha256:", DIGITS, "sha256: " DIGITS, "sha256:" DIGITS "0", "sha256:0", "sha1:" DIGITS};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        CHECK(!sets("Fingerprint", bad[i]));
        OVERRIDE("LANYARD_SERVER", "relay", "LANYARD_ENCRYPT", i % 2 ? "true" : "false");
        CHECK(strstr(settings_obstacle(&settings), "Fingerprint is malformed"));
    }
    OVERRIDE("LANYARD_FINGERPRINT", "sha256:" DIGITS);
    CHECK(settings_are_usable(&settings));

    CHECK(sets("Encrypt", "false"));
    OVERRIDE("LANYARD_SERVER", "relay", "LANYARD_ENCRYPT", "ture");
    CHECK(!settings_are_usable(&settings) && strstr(fake.log, "LANYARD_ENCRYPT must be true or false"));
}
