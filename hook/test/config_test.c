#include "test.h"

#include "../core/config.h"
#include "fake_os.h"

#include <string.h>

static struct settings settings;

static void read_bytes(struct bytes text) {
    fake.log[0] = '\0';
    settings = settings_default();
    config_read(&settings, "C.yml", text);
}

static bool logs(const char *text, const char *start) {
    read_bytes(bytes_of(text));
    return strncmp(fake.log, start, strlen(start)) == 0 && !strstr(fake.log, "s3cret");
}

TEST(helper_ports_are_a_list_in_any_style) {
    const char *styles[] = {"NetworkRelay: {HelperPorts: [1, 65535], Port: 7}",
                            "NetworkRelay:\n HelperPorts: 1, 65535\n Port: 7",
                            "NetworkRelay:\n HelperPorts:\n - 1\n - '65535'\n Port: 7"};
    for (size_t i = 0; i < sizeof styles / sizeof *styles; i++) {
        read_bytes(bytes_of(styles[i]));
        CHECK(!*fake.log && settings_is_helper_port(&settings, 1) && settings_is_helper_port(&settings, 65535));
        CHECK(!settings_is_helper_port(&settings, 0) && settings_port(&settings) == 7);
    }
    config_read(&settings, "C.yml", bytes_of("NetworkRelay: {HelperPorts: []}"));
    CHECK(!*fake.log && !settings_is_helper_port(&settings, 1));
    CHECK(
        logs("NetworkRelay:\n HelperPorts: 2300-2400", "C.yml:2: NetworkRelay.HelperPorts must be a list of up to 16"));
    CHECK(logs("NetworkRelay:\n HelperPorts: [1, [2], 3]\n Port: 7", "C.yml:2: ") && settings_port(&settings) == 7);
    read_bytes(bytes_of("NetworkRelay:\n HelperPorts: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16"));
    CHECK(settings_is_helper_port(&settings, 16));
    CHECK(logs("NetworkRelay:\n HelperPorts: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17", "C.yml:2: "));
}

TEST(every_option_is_read_and_other_sections_are_not) {
    read_bytes(bytes_of("Files:\n  - {Server: no, NetworkRelay: {Port: 1}}\n? [odd]\n: key\n"
                        "NetworkRelay:\n  Enabled: true\n  Server: 'relay' # ours\n  Port: 7\n  Network: 007\n"
                        "  Ticket: \"t\"\n  Address: 10.13.37.5\n  UDP: false\n  TCP: No\n  IPX: OFF\n"
                        "  LoopbackBroadcasts: 0\n  AddressTimeout: 250\n"
                        "Player:\n  Other: [1]\n  Username: 玩家\nLogging: {Files: true, Relay: on, Level: trace}\n"));
    CHECK(!*fake.log && settings.enabled && strcmp(settings.host, "relay") == 0 && settings_port(&settings) == 7);
    CHECK(strcmp(settings.network, "007") == 0 && strcmp(settings.ticket, "t") == 0);
    CHECK(settings.address == OWN_ADDRESS && settings.address_timeout_ms == 250);
    CHECK(settings.no_udp && settings.no_tcp && settings.no_ipx && settings.no_loopback_broadcasts);
    CHECK(strcmp(settings.player, "玩家") == 0 && settings.log_to_file && settings.log_level == LOG_TRACE);
}

TEST(what_is_empty_keeps_its_default) {
    const char *empty[] = {"", "# nothing", "---\n", "NetworkRelay:", "NetworkRelay: {Port: , Server: '', Ticket: ~}"};
    for (size_t i = 0; i < sizeof empty / sizeof *empty; i++) {
        read_bytes(bytes_of(empty[i]));
        CHECK(!*fake.log && !settings.enabled && settings_port(&settings) == 41300 && !*settings.ticket);
        CHECK(!settings.no_udp && settings.address_timeout_ms == 5000 && settings.log_level == LOG_INFO);
    }
}

static bool is_zoe(void) {
    return !*fake.log && settings.enabled && strcmp(settings.player, "Zoë") == 0;
}

// Takes Latin-1, whose bytes are the code points.
static void read_utf16(const char *text, bool big_endian) {
    uint8_t wide[512] = {big_endian ? 0xFE : 0xFF, big_endian ? 0xFF : 0xFE};
    for (size_t i = 0; text[i]; i++)
        wide[2 + 2 * i + big_endian] = (uint8_t)text[i];
    read_bytes((struct bytes){wide, 2 + 2 * strlen(text)});
}

TEST(files_are_read_as_notepad_saves_them) {
    read_bytes(bytes_of("\xEF\xBB\xBFnetworkrelay:\r\n  ENABLED: Yes\r\nPLAYER:\r\n  userName: Zoë"));
    CHECK(is_zoe());
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        read_utf16("NetworkRelay:\r\n  Enabled: True\r\nPlayer:\r\n  Username: Zo\xEB\r\n", big_endian);
        CHECK(is_zoe());
        read_utf16("Player:\r\n\r\n  Username: \x01", big_endian);
        CHECK(strstr(fake.log, "C.yml:3: control characters"));
    }
}

TEST(a_mistaken_option_is_named_and_the_rest_are_read) {
    CHECK(logs("NetworkRelay:\n  UDP: maybe\n  Port: 7", "C.yml:2: NetworkRelay.UDP must be true or false\n"));
    CHECK(!settings.no_udp && settings_port(&settings) == 7);
    CHECK(logs("NetworkRelay:\n  Network: [a]\n  Port: 7", "C.yml:2: NetworkRelay.Network must be a single value"));
    CHECK(settings_port(&settings) == 7);
    CHECK(logs("NetworkRelay:\n  Port: 0", "C.yml:2: NetworkRelay.Port must be a number from 1"));
    CHECK(logs("NetworkRelay:\n  AddressTimeout: 5s", "C.yml:2: NetworkRelay.AddressTimeout must be"));
    CHECK(logs("NetworkRelay:\n\n  Sever: relay", "C.yml:3: NetworkRelay has no option 'Sever'\n"));
    CHECK(logs("NetworkRelay:\nServer: relay", "C.yml:2: Server must be indented under NetworkRelay\n"));
    CHECK(logs("Logging:\n  Level: loud", "C.yml:2: Logging.Level must be"));
    CHECK(logs("- NetworkRelay", "C.yml:1: the file must be made of"));
}

TEST(a_file_that_is_not_yaml_is_ignored_whole) {
    CHECK(logs("NetworkRelay:\n  Enabled: true\n\tPort: 7", "C.yml:3: YAML is indented with spaces"));
    CHECK(!settings.enabled);
    CHECK(logs("NetworkRelay:\n  Server: 'relay\n  Port: 7\n", "C.yml:2: while scanning a quoted scalar"));
    CHECK(logs("Player:\n  Username: Zo\xFF\n", "C.yml:2: invalid leading UTF-8"));
    char deep[100] = "a: ";
    memset(deep + 3, '[', sizeof deep - 4);
    CHECK(logs(deep, "C.yml:1: this is nested too deeply"));
}

TEST(a_misplaced_ticket_is_not_logged) {
    CHECK(logs("NetworkRelay:\n  Server: relay\n    Ticket:s3cret", "C.yml:2: NetworkRelay.Server must be HOST"));
    CHECK(logs("NetworkRelay:\n  Ticket:s3cret", "C.yml:2: NetworkRelay must be made of"));
    CHECK(logs("NetworkRelay: {Ticket s3cret}", "C.yml:1: NetworkRelay has no option 'Ticket...'"));
}

#define FINGERPRINT "sha256:00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

// As if a launcher named the server.
static bool would_join(void) {
    settings_set(&settings, settings_option("NetworkRelay", "Server"), "relay");
    return !settings_obstacle(&settings);
}

TEST(no_mistake_turns_a_wish_for_encryption_into_clear_text) {
    const char *mistaken[] = {
        "NetworkRelay:\n  Encrypt: ture",
        "NetworkRelay:\n  Encryption: true",
        "NetworkRelay:\n  Fingerprnt: " FINGERPRINT,
        "NetworkRelay:\n  Fingerprint:" FINGERPRINT,
        "NetworkRelay:\n  Encrypt: false\n  Fingerprint: [" FINGERPRINT "]",
        "NetworkRelay:\n  Encrypt: true\n\tPort: 7",
        "NetworkRelay:\n  Port: 7\nENCRYPT: true",
        "Logging:\n  Relay: true\n  Fingerprint: " FINGERPRINT,
    };
    for (size_t i = 0; i < sizeof mistaken / sizeof *mistaken; i++) {
        CHECK(logs(mistaken[i], "C.yml:") && !would_join());
        read_utf16(mistaken[i], i % 2);
        CHECK(!would_join());
    }
}

TEST(a_mistake_is_passed_over_when_it_is_plain_whether_to_encrypt) {
    CHECK(logs("NetworkRelay:\n  Port: 0\n  Fingerprint: " FINGERPRINT, "C.yml:2:") && would_join());
    CHECK(settings.is_pinned && settings.encrypt);
    CHECK(logs("NetworkRelay:\n  Port: 0\n  Encrypt: no", "C.yml:2:") && would_join() && !settings.encrypt);
    CHECK(logs("NetworkRelay:\n\tPort: 7", "C.yml:2:") && would_join());
    read_bytes(bytes_of("NetworkRelay:\n  # Encrypt: true\n  Fingerprint:\n"));
    CHECK(!*fake.log && would_join() && !settings.encrypt);
}
