#include "test.h"

#include "fake_os.h"

#include <string.h>

static char name[MEMBER_NAME_BYTES];

static void joins(const char *player) {
    relay_sends((struct message){MESSAGE_PEER_JOINED, .peer = {9, PEER_ADDRESS, bytes_of(player)}});
}

TEST(members_have_names_while_they_are_present) {
    CHECK(!member_peer(&fake.member, 0, name));
    relay_welcomes(0);
    CHECK(member_peer(&fake.member, OWN_ADDRESS, name) && strcmp(name, "Al") == 0);
    joins("Zoë");
    CHECK(member_peer(&fake.member, PEER_ADDRESS, name) && strcmp(name, "Zoë") == 0);
    relay_sends((struct message){MESSAGE_PEER_LEFT, .peer = {.client_id = 9}});
    CHECK(!member_peer(&fake.member, PEER_ADDRESS, name));
}

TEST(a_long_name_is_cut_between_characters) {
    char player[2 * MEMBER_NAME_BYTES + 1];
    for (size_t i = 0; i < MEMBER_NAME_BYTES; i++)
        memcpy(player + 2 * i, "ë", sizeof "ë");
    relay_welcomes(0);
    joins(player);
    CHECK(member_peer(&fake.member, PEER_ADDRESS, name) && strlen(name) == MEMBER_NAME_BYTES - 2);
}

TEST(the_round_trip_is_measured_on_joining) {
    relay_welcomes(0);
    struct message ping;
    CHECK(relay_gets(MESSAGE_PING, &ping) && member_round_trip_ms(&fake.member) == 0);
    fake_run_for(40);
    relay_sends((struct message){MESSAGE_PONG, .nonce = ping.nonce});
    CHECK(member_round_trip_ms(&fake.member) == 40);
}
