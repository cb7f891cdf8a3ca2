// Uses the client library as an engine would, and checks what it is told. It takes the options that name two relays, a
// dead port and the fingerprint, and a network of its own. It prints the name of each scene that has passed.
#include <lanyard_client.h>

#include "../../../hook/include/lanyard_hook.h" // no name may clash

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __linux__
#include <dirent.h>
#endif

#define CHECK(condition) check(condition, __LINE__, #condition)

// The harness ends a program that waits in vain.
#define AWAIT(condition)                                                                                               \
    while (!(condition))                                                                                               \
    nap()

enum { CHANGES = 200, PORT = 7000, OTHER_PORT = 7001 };

static const char *relays[2], *dead_port, *fingerprint, *lobby;
static struct lanyard_client *idler;

static void check(bool holds, int line, const char *condition) {
    if (!holds) {
        fprintf(stderr, "linked.c:%d: %s is false\n", line, condition);
        _Exit(1);
    }
}

static void nap(void) {
    CHECK(!lanyard_client_poll(idler, 2));
}

static void tell(const char *line) {
    puts(line);
    fflush(stdout);
}

static void pause_for(const char *line) {
    tell(line);
    CHECK(getchar() == '\n');
}

static struct lanyard_client *open_client(lanyard_client_callback *callback, void *context) {
    struct lanyard_client *client = lanyard_client_open(callback, context, NULL);
    CHECK(client != NULL);
    return client;
}

// The last option may be NULL.
static void join(struct lanyard_client *client, const char *server, const char *room, const char *name,
                 const char *option) {
    char network[100], player[100];
    snprintf(network, sizeof network, "NetworkRelay.Network=%s%s", lobby, room);
    snprintf(player, sizeof player, "Player.Username=%s", name);
    CHECK(lanyard_client_join(client, (const char *[]){server, network, player, option, NULL}, NULL));
}

static struct lanyard_client_status status_of(struct lanyard_client *client) {
    struct lanyard_client_status status;
    lanyard_client_get_status(client, &status, sizeof status);
    return status;
}

static bool sees_only(struct lanyard_client *client, const char *name) {
    struct lanyard_client_member members[2];
    return lanyard_client_get_members(client, members, 2) == 1 && strcmp(members[0].name, name) == 0;
}

static bool is_alone(struct lanyard_client *client) {
    return lanyard_client_get_members(client, &(struct lanyard_client_member){0}, 1) == 0;
}

static void meet(struct lanyard_client *alice, struct lanyard_client *bob, const char *room, const char *option) {
    join(alice, relays[0], room, "alice", option);
    join(bob, relays[1], room, "bob", NULL);
    AWAIT(sees_only(alice, "bob") && sees_only(bob, "alice") && status_of(alice).on_udp && status_of(bob).on_udp);
}

static const struct lanyard_client_event *next(struct lanyard_client *client, enum lanyard_client_event_type type) {
    for (;;) {
        const struct lanyard_client_event *event = lanyard_client_poll(client, UINT32_MAX);
        CHECK(event != NULL);
        if (event->type == type)
            return event;
    }
}

static void echo(struct lanyard_client *client, const struct lanyard_client_event *event, void *broadcasts) {
    if (event->type == LANYARD_CLIENT_DATAGRAM) {
        *(atomic_int *)broadcasts += event->is_broadcast;
        CHECK(lanyard_client_send(client, event->to_port, event->from_address, event->from_port, event->data,
                                  event->size));
    }
}

static void expect_echo(struct lanyard_client *client, uint32_t to, uint32_t from, size_t size) {
    static char payload[LANYARD_CLIENT_MAX_PAYLOAD];
    for (size_t i = 0; i < size; i++)
        payload[i] = (char)(i % 101);
    CHECK(lanyard_client_send(client, PORT, to, OTHER_PORT, payload, size));
    const struct lanyard_client_event *event = next(client, LANYARD_CLIENT_DATAGRAM);
    CHECK(event->from_address == from && event->from_port == OTHER_PORT && event->to_port == PORT);
    CHECK(!event->is_broadcast && event->size == size && memcmp(event->data, payload, size) == 0);
}

static void poll_and_callback_talk(void) {
    atomic_int broadcasts = 0;
    struct lanyard_client *alice = open_client(NULL, NULL), *bob = open_client(echo, &broadcasts);
    CHECK(!lanyard_client_send(alice, PORT, LANYARD_CLIENT_BROADCAST, PORT, "?", 1));
    meet(alice, bob, "talk", fingerprint);
    struct lanyard_client_status a = status_of(alice), b = status_of(bob);
    CHECK(a.state == LANYARD_CLIENT_JOINED && a.encrypted && !b.encrypted);
    struct lanyard_client_member member = next(alice, LANYARD_CLIENT_MEMBER_JOINED)->member;
    CHECK(member.id == b.id && member.address == b.address && strcmp(member.name, "bob") == 0);

    expect_echo(alice, b.address, b.address, 0);
    expect_echo(alice, b.address, b.address, LANYARD_CLIENT_MAX_PAYLOAD);
    expect_echo(alice, LANYARD_CLIENT_BROADCAST, b.address, 10);
    expect_echo(alice, a.address | ~a.netmask, b.address, 20);
    CHECK(broadcasts == 2 && !lanyard_client_poll(bob, UINT32_MAX));
    static const char too_large[LANYARD_CLIENT_MAX_PAYLOAD + 1];
    CHECK(!lanyard_client_send(alice, PORT, b.address, PORT, too_large, sizeof too_large));
    CHECK(!lanyard_client_send(alice, PORT, a.address, PORT, "?", 1));
    CHECK(!lanyard_client_send(alice, PORT, ~a.address, PORT, "?", 1));

    lanyard_client_close(bob);
    CHECK(next(alice, LANYARD_CLIENT_MEMBER_LEFT)->member.id == b.id && is_alone(alice));
    lanyard_client_close(alice);
}

static void unread_datagrams_are_bounded_and_then_forgotten(void) {
    struct lanyard_client *alice = open_client(NULL, NULL), *bob = open_client(NULL, NULL);
    meet(alice, bob, "flood", NULL);
    next(alice, LANYARD_CLIENT_MEMBER_JOINED);
    static char payload[20000];
    for (*payload = 0; !status_of(alice).datagrams_unread; *payload = 1) {
        CHECK(lanyard_client_send(bob, PORT, LANYARD_CLIENT_BROADCAST, PORT, payload, sizeof payload));
        nap();
    }
    CHECK(status_of(alice).datagrams_dropped > 0);
    CHECK(*(const char *)next(alice, LANYARD_CLIENT_DATAGRAM)->data == 1);

    join(alice, relays[0], "quiet", "alice", NULL);
    CHECK(is_alone(alice));
    const struct lanyard_client_event *event;
    do {
        event = lanyard_client_poll(alice, UINT32_MAX);
        CHECK(event->type == LANYARD_CLIENT_STATUS_CHANGED && event->generation == 2);
    } while (event->state != LANYARD_CLIENT_JOINED);
    CHECK(!lanyard_client_poll(alice, 0));
    AWAIT(is_alone(bob));
    lanyard_client_close(alice);
    lanyard_client_close(bob);
}

static void count_arrivals(struct lanyard_client *client, const struct lanyard_client_event *event, void *arrivals) {
    (void)client;
    *(atomic_int *)arrivals += event->type == LANYARD_CLIENT_MEMBER_JOINED;
}

// Each change is an event, and so brings about the next.
static void keep_changing(struct lanyard_client *client, const struct lanyard_client_event *event, void *context) {
    atomic_int *changes_left = context;
    if (event->type == LANYARD_CLIENT_STATUS_CHANGED && *changes_left > 0) {
        lanyard_client_leave(client);
        join(client, relays[0], "typed", --*changes_left ? "ghost" : "alice", NULL);
    }
}

static void rapid_changes_become_one_join(void) {
    atomic_int arrivals = 0, changes_left = 0;
    struct lanyard_client *alice = open_client(keep_changing, &changes_left);
    struct lanyard_client *bob = open_client(count_arrivals, &arrivals);
    meet(alice, bob, "typed", NULL);
    for (int i = 0; i < CHANGES; i++) {
        join(alice, relays[0], i % 2 ? "typed" : "type", "ghost", NULL);
        nap();
    }
    changes_left = CHANGES;
    join(alice, relays[0], "typed", "alice", NULL);
    AWAIT(!changes_left && sees_only(alice, "bob") && sees_only(bob, "alice"));
    CHECK(arrivals < 10); // two, unless this process is held up between keys
    lanyard_client_close(alice);
    lanyard_client_close(bob);
}

static void close_on_datagram(struct lanyard_client *client, const struct lanyard_client_event *event, void *context) {
    atomic_bool *is_closed = context;
    CHECK(!*is_closed);
    if (event->type == LANYARD_CLIENT_DATAGRAM) {
        lanyard_client_close(client);
        *is_closed = true;
    }
}

static void callback_closes_its_client(void) {
    static atomic_bool is_closed;
    struct lanyard_client *alice = open_client(close_on_datagram, &is_closed), *bob = open_client(NULL, NULL);
    meet(alice, bob, "closing", NULL);
    for (int i = 0; i < 10; i++)
        CHECK(lanyard_client_send(bob, PORT, LANYARD_CLIENT_BROADCAST, PORT, "bye", 3));
    AWAIT(is_closed && is_alone(bob));
    lanyard_client_close(bob);
}

// It goes on until its changes have no effect, which is when the client is being closed.
static void linger(struct lanyard_client *client, const struct lanyard_client_event *event, void *running) {
    (void)event;
    ++*(atomic_int *)running;
    do
        join(client, dead_port, "", "alice", NULL);
    while (status_of(client).state != LANYARD_CLIENT_IDLE);
    lanyard_client_poll(idler, 50);
    --*(atomic_int *)running;
}

static void close_waits_for_the_callback(void) {
    atomic_int running = 0;
    struct lanyard_client *alice = open_client(linger, &running);
    lanyard_client_leave(alice);
    AWAIT(running);
    lanyard_client_close(alice);
    CHECK(!running);
}

static void expect_mistake(struct lanyard_client *client, const char *option, const char *cause) {
    char error[LANYARD_CLIENT_TEXT_BYTES];
    CHECK(!lanyard_client_join(client, (const char *[]){option, NULL}, error) && strstr(error, cause));
    CHECK(status_of(client).generation == 0);
}

static void expect_error(struct lanyard_client *client, enum lanyard_client_state state, const char *cause) {
    const struct lanyard_client_event *event;
    do
        event = next(client, LANYARD_CLIENT_STATUS_CHANGED);
    while (!*event->error);
    fprintf(stderr, "%s\n", event->error);
    CHECK(event->state == state && strstr(event->error, cause));
    lanyard_client_close(client);
}

static void failures_name_their_cause(void) {
    struct lanyard_client *client = open_client(NULL, NULL);
    expect_mistake(client, NULL, "no server is given");
    expect_mistake(client, "NetworkRelay.Server=host:0", "NetworkRelay.Server must be HOST or HOST:PORT");
    expect_mistake(client, "NetworkRelay.Sever=host", "there is no option 'NetworkRelay.Sever'");
    expect_mistake(client, "NetworkRelay.IPX=true", "NetworkRelay.IPX is an option of the hook only");
    join(client, relays[0], "", "alice", "NetworkRelay.Ticket=eyJhbGciOiJFZERTQSJ9.e30.AAAA");
    expect_error(client, LANYARD_CLIENT_FAILED, "rejected by the relay (code 2): ");
    join(client = open_client(NULL, NULL), relays[0], "", "alice", "NetworkRelay.Encrypt=true");
    expect_error(client, LANYARD_CLIENT_FAILED, "cannot trust the relay");
    join(client = open_client(NULL, NULL), dead_port, "", "alice", NULL);
    expect_error(client, LANYARD_CLIENT_JOINING, "cannot reach the relay");
}

static void calls_return_while_the_server_is_frozen(void) {
    atomic_int changes_left = 0;
    struct lanyard_client *alice = open_client(keep_changing, &changes_left), *bob = open_client(NULL, NULL);
    meet(alice, bob, "frozen", NULL);
    pause_for("ready to be visited");
    const struct lanyard_client_event *event = next(bob, LANYARD_CLIENT_DATAGRAM);
    CHECK(lanyard_client_send(bob, event->to_port, event->from_address, event->from_port, event->data, event->size));
    pause_for("ready to be frozen");
    changes_left = CHANGES;
    join(alice, relays[0], "typed", "alice", NULL);
    struct lanyard_client *newcomer = open_client(NULL, NULL); // whose first join is not put off
    for (int i = 0; i < CHANGES; i++) {
        join(newcomer, i % 2 ? dead_port : relays[1], "frozen", "carol", NULL);
        CHECK(lanyard_client_send(bob, PORT, LANYARD_CLIENT_BROADCAST, PORT, "?", 1));
        if (i % 10 == 0)
            nap();
    }
    AWAIT(!changes_left && status_of(alice).state == LANYARD_CLIENT_JOINING);
    CHECK(status_of(newcomer).generation == CHANGES && status_of(newcomer).state == LANYARD_CLIENT_JOINING);
    lanyard_client_close(newcomer);
    lanyard_client_close(alice);
    lanyard_client_close(bob);
}

// Only Linux makes these easy to count. A thread stays listed for a moment after it has been joined.
static size_t count_threads_and_descriptors(void) {
    size_t count = 0;
#ifdef __linux__
    for (int i = 0; i < 2; i++) {
        DIR *folder = opendir(i ? "/proc/self/fd" : "/proc/self/task");
        CHECK(folder != NULL);
        while (readdir(folder))
            count++;
        closedir(folder);
    }
#endif
    return count;
}

#define PLAY(scene) (scene(), tell("passed " #scene))

int main(int argc, char *argv[]) {
    CHECK(argc == 6);
    relays[0] = argv[1];
    relays[1] = argv[2];
    dead_port = argv[3];
    fingerprint = argv[4];
    lobby = argv[5];
    size_t at_first = count_threads_and_descriptors();
    lanyard_client_close(open_client(echo, NULL)); // so that the rest is the library's second start
    idler = open_client(NULL, NULL);
    PLAY(failures_name_their_cause);
    PLAY(poll_and_callback_talk);
    PLAY(unread_datagrams_are_bounded_and_then_forgotten);
    PLAY(rapid_changes_become_one_join);
    PLAY(callback_closes_its_client);
    PLAY(close_waits_for_the_callback);
    PLAY(calls_return_while_the_server_is_frozen);
    lanyard_client_close(idler);
    while (count_threads_and_descriptors() != at_first) {
    }
    return 0;
}
