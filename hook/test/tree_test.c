#include "test.h"

#include "fake_os.h"

#include <string.h>

static struct member *const owner = &fake.member, *const sibling = &fake.sibling;
static struct message got;

static void start_sibling(void) {
    relay_welcomes(0);
    member_init(sibling, &fake.tree, 2);
    member_enter(sibling, 1);
    fake.while_blocked = fake_run;
}

static uintptr_t bound(struct member *process, uint16_t port) {
    uintptr_t handle = fake_game_socket(TRANSPORT_UDP, (struct endpoint){ADDRESS_ANY, port});
    calls_bound(process, handle, ROUTE_REAL);
    return handle;
}

static bool is_reached(uint16_t port) {
    unsigned dropped = owner->portals.dropped_no_receiver;
    fake.now += 1000;
    relay_sends((struct message){MESSAGE_DATAGRAM, .datagram = {PROTO_UDP, {PEER_ADDRESS, 9}, port, 0, bytes_of("x")}});
    return owner->portals.dropped_no_receiver == dropped;
}

TEST(the_owner_opens_a_portal_for_another_process_once) {
    start_sibling();
    uintptr_t handle = bound(sibling, 5000);
    struct endpoint to = {PEER_ADDRESS, 9}, again = to;
    CHECK(calls_send(sibling, handle, &to) == ROUTE_STAND_IN);
    CHECK(endpoint_equal(to, fake_of(&owner->portals.sockets[0])->local));
    fake.while_blocked = NULL;
    CHECK(calls_send(sibling, handle, &again) == ROUTE_STAND_IN && endpoint_equal(to, again));
}

TEST(a_frozen_owner_fails_a_call_and_does_not_hang_it) {
    start_sibling();
    fake.while_blocked = NULL;
    CHECK(calls_send(sibling, bound(sibling, 5000), &(struct endpoint){PEER_ADDRESS, 9}) == ROUTE_FAILED);
    CHECK(fake.tree.errands[0].state == ERRAND_FREE);
}

static void peer_accepts(void) {
    fake_run();
    CHECK(relay_gets(MESSAGE_STREAM_OPEN, &got));
    relay_sends((struct message){MESSAGE_STREAM_ACCEPT, .stream = {.id = got.stream.id}});
}

TEST(the_owner_dials_for_another_process) {
    start_sibling();
    fake.while_blocked = peer_accepts;
    struct endpoint to = {PEER_ADDRESS, 80};
    CHECK(calls_connect(sibling, fake_game_socket(TRANSPORT_TCP, (struct endpoint){0}), &to) == ROUTE_STAND_IN);
    const struct fake_socket *stand_in = fake_of(&owner->streams.all[0].socket);
    CHECK(stand_in->listening && endpoint_equal(stand_in->local, to));
}

TEST(a_port_is_open_until_its_last_handle_in_any_process_has_gone) {
    start_sibling();
    uintptr_t handle = bound(owner, 5000);
    calls_duplicated(owner, handle);
    calls_closing(owner, handle);
    CHECK(is_reached(5000) && calls_inherit(sibling, handle));
    calls_closing(owner, handle);
    CHECK(is_reached(5000));
    fake.has_ended[sibling->place] = true;
    CHECK(!is_reached(5000));
}

TEST(a_child_inherits_a_moved_port_that_its_parent_has_closed_already) {
    start_sibling();
    fake.port_of_other_copy = 5000;
    uintptr_t handle = fake_game_socket(TRANSPORT_UDP, (struct endpoint){0});
    struct endpoint local = {ADDRESS_ANY, 5000};
    CHECK(calls_bind(owner, handle, &local) == ROUTE_MOVED && os_bind(handle, local));
    calls_bound(owner, handle, ROUTE_MOVED);
    calls_closing(owner, handle);
    CHECK(!is_reached(5000) && calls_inherit(sibling, handle) && is_reached(5000));
}

TEST(a_new_owner_has_the_same_address_portals_and_launcher) {
    start_sibling();
    control_appoint(&fake.tree.launcher, "4000:hook-secret-12345:launcher-secret-1");
    bound(sibling, 5000);
    CHECK(is_reached(5000));
    struct endpoint portal = fake_of(&owner->portals.sockets[0])->local;

    member_take_over(sibling);
    for (int i = 0; i < 4; i++)
        member_turn(sibling);
    CHECK(sibling->status->state == LANYARD_RECONNECTING && fake_of(&sibling->control.socket)->to.port == 4000);
    CHECK(endpoint_equal(fake_of(&sibling->portals.sockets[0])->local, portal));
    struct bytes hello = queue_peek(&relay_tcp()->output);
    CHECK(wire_parse_frame(hello, &got) && got.type == MESSAGE_HELLO && got.hello.address == OWN_ADDRESS);
}

static unsigned waits;

static void relay_welcomes_the_sibling(void) {
    waits++;
    struct message welcome = {MESSAGE_WELCOME, .welcome = {.address = OWN_ADDRESS, .netmask = NETMASK}};
    sibling->link.owner.deliver(sibling, &welcome);
}

TEST(a_call_waits_while_the_link_changes_hands) {
    start_sibling();
    uintptr_t handle = bound(sibling, 5000);
    member_take_over(sibling);
    waits = 0;
    fake.while_blocked = relay_welcomes_the_sibling;
    CHECK(calls_send(sibling, handle, &(struct endpoint){PEER_ADDRESS, 9}) == ROUTE_STAND_IN && waits == 1);
}

TEST(a_handover_that_fails_costs_the_game_one_pause) {
    start_sibling();
    uintptr_t handle = bound(sibling, 5000);
    fake.while_blocked = NULL;
    member_leave(owner);
    uint64_t deadline = fake.now + sibling->settings->address_timeout_ms;
    uint32_t address, netmask;
    CHECK(calls_own_address(sibling, &address, &netmask) && fake.now == deadline);
    member_take_over(sibling);
    calls_send(sibling, handle, &(struct endpoint){PEER_ADDRESS, 9});
    deadline = fake.now;
    calls_send(sibling, handle, &(struct endpoint){PEER_ADDRESS, 9});
    CHECK(fake.now == deadline);
}

TEST(any_process_can_steer_the_tree) {
    start_sibling();
    member_rejoin(sibling, false);
    fake_run();
    CHECK(relay_gets(MESSAGE_LEAVE, &got));
}
