#include "test.h"

#include "../core/plugin.h"
#include "fake_os.h"

#include <string.h>

static struct control *const control = &fake.member.control;
static struct message got;

// What the launcher has been sent since this was last called, without the log.
static const char *heard(void) {
    static char text[4096];
    struct queue *output = &fake_of(&control->socket)->output;
    text[0] = '\0';
    while (output->size) {
        const char *line = (const char *)queue_peek(output).data;
        size_t length = (size_t)((const char *)memchr(line, '\n', output->size) + 1 - line);
        if (strncmp(line, "log ", 4) != 0)
            strncat(text, line, length);
        queue_pop(output, length);
    }
    return text;
}

static void says(const char *text) {
    queue_push(&fake_of(&control->socket)->input, bytes_of(text));
    fake_run();
}

static bool answers(const char *request, const char *reply) {
    heard();
    says(request);
    return strcmp(heard(), reply) == 0;
}

static void called(void) {
    control_appoint(&fake.tree.launcher, "4000:hook-secret-12345:launcher-secret-1");
    fake_run();
}

static void launched(void) {
    called();
    says("hello launcher-secret-1\n");
}

static void joins(uint32_t id, const char *player) {
    relay_sends((struct message){MESSAGE_PEER_JOINED, .peer = {id, PEER_ADDRESS, bytes_of(player)}});
}

TEST(a_launcher_is_told_nothing_and_not_obeyed_without_its_secret) {
    const char *strangers[] = {"hello hook-secret-12345\n", "hello\n", "hello launcher-secret-12\n", "disconnect\n"};
    relay_welcomes(0);
    for (size_t i = 0; i < sizeof strangers / sizeof *strangers; i++) {
        called();
        const struct fake_socket *socket = fake_of(&control->socket);
        says(strangers[i]);
        CHECK(socket->closed && same_bytes(queue_peek(&socket->output), bytes_of("hello hook-secret-12345\n")));
        CHECK(fake.member.status->state == LANYARD_CONNECTED);
    }
}

TEST(a_weak_or_mangled_launcher_address_is_named) {
    const char *bad[] = {"4000", "4000:short:launcher-secret-1", "0:hook-secret-12345:launcher-secret-1",
                         "4000:hook-secret-12345:", "4000:hook-secret-12345:launcher-secret-1 "};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        fake.log[0] = '\0';
        control_appoint(&fake.tree.launcher, bad[i]);
        CHECK(!fake.tree.launcher.serial && strstr(fake.log, "LANYARD_LAUNCHER must be"));
    }
}

TEST(a_late_launcher_hears_the_present_and_then_each_change) {
    relay_welcomes(0);
    joins(9, "Zoë 100%\nok");
    launched();
    CHECK(strcmp(heard(), "hello hook-secret-12345\nstate Connected 10.13.37.5 \n"
                          "joined 9,10.13.37.7,Zoë%20100%25%0Aok\n") == 0);
    relay_sends((struct message){MESSAGE_PEER_LEFT, .peer = {.client_id = 9}});
    joins(10, "Bo");
    relay_hangs_up();
    CHECK(strcmp(heard(), "left 9,10.13.37.7,Zoë%20100%25%0Aok\njoined 10,10.13.37.7,Bo\nleft 10,10.13.37.7,Bo\n"
                          "state Reconnecting 10.13.37.5 lost%20the%20relay:%20it%20closed%20the%20connection;"
                          "%20reconnecting\n") == 0);
}

TEST(connect_leaves_first_and_asks_for_the_same_address) {
    relay_welcomes(0);
    launched();
    CHECK(answers("connect networkrelay.NETWORK=a%20b NetworkRelay.Ticket=\r\n", "state Connecting 10.13.37.5 \nok\n"));
    CHECK(relay_gets(MESSAGE_LEAVE, &got));
    relay_hangs_up();
    CHECK(relay_gets(MESSAGE_HELLO, &got) && same_bytes(got.hello.network, bytes_of("a b")));
    CHECK(!got.hello.ticket.size && same_bytes(got.hello.player, bytes_of("Al")) && got.hello.address == OWN_ADDRESS);
}

TEST(disconnect_stops_retrying_and_a_refusal_lasts_until_connect) {
    launched();
    CHECK(answers("disconnect\n", "state Disabled 0.0.0.0 \nok\n"));
    fake_run_for(100000);
    CHECK(fake.lookups == 1 && fake.member.watch.deadline == NEVER);
    says("connect\n");
    relay_sends((struct message){MESSAGE_REJECT, .reject = {2, bytes_of("no")}});
    CHECK(strstr(heard(), "state Failed 0.0.0.0 rejected%20by") && fake.lookups == 2);
    CHECK(answers("connect\n", "state Connecting 0.0.0.0 \nok\n") && fake.lookups == 3);
}

TEST(a_bad_request_is_named_and_changes_nothing) {
    relay_welcomes(0);
    launched();
    CHECK(answers("connect NetworkRelay.Network=b NetworkRelay.UDP=7\n",
                  "error NetworkRelay.UDP%20must%20be%20true%20or%20false\n"));
    CHECK(answers("connect Player.Ticket=s3cret\n", "error there%20is%20no%20option%20'Player.Ticket'\n"));
    const char *bad[] = {"connect s3cret\n",
                         "connect Ticket=s3cret.x=\n",
                         "connect NetworkRelay.Enabled=no\n",
                         "connect Player.Username=%0\n",
                         "connect Player.Username=%00\n",
                         "\n",
                         "config\n"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        says(bad[i]);
        const char *reply = heard();
        CHECK(strncmp(reply, "error ", strlen("error ")) == 0 && !strstr(reply, "s3cret"));
    }
    CHECK(answers("ping\n", "ok\n") && !relay_gets(MESSAGE_LEAVE, &got));
    CHECK(strcmp(fake.member.settings->network, "lan") == 0);
}

TEST(status_counts_the_games_own_traffic) {
    relay_welcomes(0);
    joins(9, "Bo");
    launched();
    struct message datagram = {MESSAGE_DATAGRAM, .datagram = {PROTO_UDP, {PEER_ADDRESS, 1}, 2, 0, bytes_of("abc")}};
    relay_sends(datagram);
    link_send(&fake.member.link, &datagram, fake.now);
    link_send(&fake.member.link, &datagram, fake.now);
    fake_run_for(15000);
    CHECK(answers("status\n", "ok state=Connected address=10.13.37.5/24 path=TCP round-trip-ms=0 port=41300 "
                              "datagrams-sent=2 datagrams-received=1 datagrams-dropped=1 bytes-sent=6 bytes-received=3 "
                              "encrypted=false server=relay network=lan error= peer=9,10.13.37.7,Bo\n"));
}

TEST(config_is_read_from_any_section) {
    fake_configure(bytes_of("A: [{B: no}]\nFonts:\n  Size: {B: 1}\n  Map: {b: x y, C: '', D: [1]}\nE: 5"));
    launched();
    CHECK(answers("config fonts.map.B\nconfig Fonts.Map.C\nconfig E\n", "ok x%20y\nok \nok 5\n"));
    CHECK(answers("config Fonts.Map\nconfig A.B\nconfig Fonts.Map.D\nconfig E.F\n", "ok\nok\nok\nok\n"));
}

TEST(slow_dns_holds_up_neither_the_launcher_nor_the_next_server) {
    fake.has_slow_dns = true;
    launched();
    CHECK(answers("connect NetworkRelay.Server=other\n", "state Connecting 0.0.0.0 \nok\n") && !relay_tcp());
    fake.has_slow_dns = false;
    fake.finish_lookup(&fake.member.link.search);
    fake_run();
    CHECK(strstr(fake.log, "other connected; joining"));
}

TEST(a_launcher_that_stops_reading_is_dropped_and_the_game_plays_on) {
    relay_welcomes(0);
    launched();
    fake_of(&control->socket)->full = true;
    for (int i = 0; i < 100000 && control->socket.open; i++)
        says("status\n");
    CHECK(!control->socket.open && !control->output.size && fake.member.status->state == LANYARD_CONNECTED);
}

TEST(a_slow_plugin_misses_only_what_was_undone) {
    const struct lanyard_hook *hook = plugin_table(&fake.member);
    static struct lanyard_status seen;
    struct lanyard_peer peer;
    relay_welcomes(0);
    joins(9, "Bo");
    CHECK(hook->next_event(&seen, &peer, 0) == LANYARD_STATE_CHANGED && seen.address == OWN_ADDRESS);
    CHECK(hook->next_event(&seen, &peer, 0) == LANYARD_PEER_JOINED && strcmp(peer.name, "Bo") == 0);
    joins(10, "Cy");
    relay_hangs_up();
    relay_sends((struct message){MESSAGE_WELCOME, .welcome = {CLIENT_ID, UDP_TOKEN, OWN_ADDRESS, NETMASK, 0, 1}});
    joins(9, "Di");
    CHECK(hook->next_event(&seen, &peer, 0) == LANYARD_PEER_LEFT && strcmp(peer.name, "Bo") == 0);
    CHECK(hook->next_event(&seen, &peer, 0) == LANYARD_STATE_CHANGED && seen.state == LANYARD_CONNECTED);
    CHECK(hook->next_event(&seen, &peer, 0) == LANYARD_PEER_JOINED && strcmp(peer.name, "Di") == 0);
    uint64_t before = fake.now;
    CHECK(hook->next_event(&seen, &peer, 50) == LANYARD_NO_EVENT && fake.now == before + 50);
}

TEST(an_idle_hook_wakes_only_to_keep_its_link) {
    relay_welcomes(0);
    launched();
    CHECK(fake.member.watch.deadline == fake.now + 10000);
}

#define DIGITS "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

static bool connects(const char *request) {
    heard();
    says(request);
    return !strstr(heard(), "error ");
}

TEST(steering_never_drops_encryption_unless_it_is_told_to) {
    const struct settings *settings = &fake.tree.settings;
    launched();
    CHECK(!connects("connect NetworkRelay.Ticket=new NetworkRelay.Fingerprint=sha256:00\n"));
    CHECK(!connects("connect NetworkRelay.Ticket=new NetworkRelay.Encrypt=\n"));
    CHECK(strcmp(settings->ticket, "s3cret") == 0 && !settings_obstacle(settings));

    CHECK(connects("connect NetworkRelay.Fingerprint=sha256:" DIGITS "\n"));
    CHECK(connects("connect NetworkRelay.Server=other NetworkRelay.Ticket=new NetworkRelay.Encrypt=false\n"));
    CHECK(settings->encrypt && settings->is_pinned);
    CHECK(connects("connect NetworkRelay.Fingerprint=\n") && settings->encrypt && !settings->is_pinned);
    CHECK(connects("connect NetworkRelay.Encrypt=false\n") && !settings->encrypt);
}
