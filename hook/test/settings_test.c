#include "test.h"

#include "fake_os.h"

#include <string.h>

static const char *server, *address, *ticket;
static struct settings settings;

static const char *lookup(const char *name) {
    if (strcmp(name, "LANYARD_SERVER") == 0)
        return server;
    if (strcmp(name, "LANYARD_ADDRESS") == 0)
        return address;
    return strcmp(name, "LANYARD_TICKET") == 0 ? ticket : NULL;
}

static bool reads(const char *new_server, const char *new_address, const char *new_ticket) {
    server = new_server;
    address = new_address;
    ticket = new_ticket;
    fake.log[0] = '\0';
    return settings_read(&settings, lookup);
}

static bool is_server(const char *text, const char *host, uint16_t port) {
    return reads(text, NULL, NULL) && strcmp(settings.host, host) == 0 && settings.port == port;
}

TEST(a_server_may_name_its_port) {
    CHECK(is_server("relay", "relay", 41300) && is_server("relay:65535", "relay", 65535));
    CHECK(is_server("::1", "::1", 41300) && is_server("[::1]", "::1", 41300) && is_server("[::1]:5", "::1", 5));
}

TEST(a_bad_server_is_named) {
    const char *bad[] = {"", ":1", "relay:", "relay:0", "relay:65536", "relay:1x", "[::1", "[::1]x"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        CHECK(!reads(bad[i], NULL, NULL) && strstr(fake.log, "the server") && strstr(fake.log, bad[i]));
}

TEST(an_address_is_four_bytes) {
    CHECK(reads("relay", "10.13.37.5", NULL) && settings.address == OWN_ADDRESS);
    const char *bad[] = {"10.13.37", "10.13.37.256", "10.13.37.5.", "10..37.5", "me"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        CHECK(!reads("relay", bad[i], NULL) && strstr(fake.log, bad[i]));
}

TEST(a_ticket_too_long_for_hello_is_refused_unseen) {
    static char long_ticket[4097];
    memset(long_ticket, 'x', sizeof long_ticket - 1);
    CHECK(!reads("relay", NULL, long_ticket) && strstr(fake.log, "longer than") && !strstr(fake.log, "xx"));
}
