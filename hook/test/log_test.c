#include "test.h"

#include "../core/ipx.h"
#include "fake_os.h"

#include <stdio.h>
#include <string.h>

static char file[2048];

static void write_file(const char *line) {
    size_t used = strlen(file);
    snprintf(file + used, sizeof file - used, "%s\n", line);
}

static void play_at(enum log_level level) {
    file[0] = '\0';
    fake_reset();
    fake.member.write_log = write_file;
    fake.tree.settings.log_to_file = true;
    fake.tree.settings.log_level = level;
    fake.log[0] = '\0';
    member_rejoin(&fake.member, true);
    relay_welcomes(RELAY_UDP_PORT);
    relay_sends((struct message){MESSAGE_PEER_JOINED, .peer = {9, PEER_ADDRESS, bytes_of("Alice")}});
    relay_sends_udp((struct message){.type = MESSAGE_UDP_HELLO_ACK});
    struct message datagram = {MESSAGE_DATAGRAM, .datagram = {PROTO_UDP, {PEER_ADDRESS, 1}, 2, 0, bytes_of("hi")}};
    relay_sends(datagram);
    link_send(&fake.member.link, &datagram, fake.now);
    relay_hangs_up();
    relay_sends((struct message){MESSAGE_REJECT, .reject = {2, bytes_of("no")}});
}

TEST(the_file_tells_the_story_in_columns) {
    play_at(LOG_INFO);
    CHECK(strcmp(file, "[RELAY STATE]     Connecting\n"
                       "[RELAY]           relay  ->  connected; joining 'lan'\n"
                       "[RELAY]           joined as 10.13.37.5\n"
                       "[RELAY]           10.13.37.5/24  ->  assigned in network 'lan'\n"
                       "[RELAY STATE]     Connected\n"
                       "[RELAY PEER]      10.13.37.7  ->  joined: Alice\n"
                       "[RELAY]           UDP path confirmed; datagrams travel over UDP\n"
                       "[RELAY]           lost the relay: it closed the connection; reconnecting\n"
                       "[RELAY STATE]     Reconnecting\n"
                       "[RELAY]           relay  ->  connected; joining 'lan'\n"
                       "[RELAY]           rejected by the relay (code 2): no\n"
                       "[RELAY STATE]     Failed\n") == 0);
    CHECK(strstr(fake.log, "\nConnected\n10.13.37.7 joined: Alice\n"));
}

TEST(trace_adds_a_line_for_each_datagram) {
    play_at(LOG_TRACE);
    CHECK(strstr(file, "[RELAY DATAGRAM]  10.13.37.7:1  ->  received 2 bytes of UDP, local port 2\n"));
    CHECK(strstr(file, "[RELAY DATAGRAM]  10.13.37.7:1  ->  sent 2 bytes of UDP, local port 2\n"));
}

TEST(debug_adds_portals_and_ipx_sockets) {
    for (enum log_level level = LOG_INFO; level <= LOG_DEBUG; level++) {
        fake_reset();
        file[0] = '\0';
        log_configure(level, write_file);
        relay_welcomes(0);
        uintptr_t handle = fake_game_socket(TRANSPORT_UDP, (struct endpoint){0});
        CHECK(ipx_adopt(&fake.member, handle, 0));
        CHECK(ipx_send(&fake.member, handle, 0, &(struct endpoint){PEER_ADDRESS, 1}) == IPX_DONE);
        CHECK(!strstr(file, "[IPX BIND]        socket 0x4000 ") == (level == LOG_INFO));
        CHECK(!strstr(file, "[RELAY PORTAL]    10.13.37.7:1  ->  stand-in at 127.") == (level == LOG_INFO));
    }
}

static void peer_accepts(void) {
    fake_run();
    relay_sends((struct message){MESSAGE_STREAM_ACCEPT, .stream = {.id = fake.member.tunnels.last_id}});
}

TEST(streams_are_logged_with_their_outcome) {
    relay_welcomes(0);
    struct endpoint game = {ADDRESS_ANY, 5}, peer = {PEER_ADDRESS, 80}, stand_in;
    CHECK(!streams_dial(&fake.member.streams, game, peer, &stand_in));
    CHECK(strstr(fake.log, "10.13.37.7:80 connecting\n10.13.37.7:80 refused, or did not answer\n"));
    fake.while_blocked = peer_accepts;
    CHECK(streams_dial(&fake.member.streams, game, peer, &stand_in));
    CHECK(strstr(fake.log, "10.13.37.7:80 connecting\n10.13.37.7:80 connected\n"));
    relay_sends((struct message){MESSAGE_STREAM_OPEN, .stream = {WIRE_FIRST_DELIVERED_STREAM, peer, .local_port = 6}});
    CHECK(strstr(fake.log, "10.13.37.7:80 calls port 6; refused\n"));
}

TEST(warning_leaves_only_what_went_wrong) {
    play_at(LOG_WARNING);
    CHECK(strstr(file, "rejected") && !strstr(file, "joined") && !strstr(fake.log, "joined"));
}
