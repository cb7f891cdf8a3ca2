#include "fake_os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct fake fake;
static bool would_sleep;

void fake_reset(void) {
    for (size_t i = 0; i < fake.socket_count; i++) {
        queue_clear(&fake.sockets[i].input);
        queue_clear(&fake.sockets[i].output);
    }
    for (struct member *member = &fake.member; member <= &fake.sibling && member->tree; member++) {
        for (struct tunnel *tunnel = member->tunnels.first; tunnel; tunnel = tunnel->next)
            tunnel_release(tunnel);
        tunnels_lose(&member->tunnels);
        tunnels_speak(&member->tunnels, fake.now);
        for (size_t i = 0; i < LINK_CONNECTIONS; i++)
            connection_close(&member->link.connections[i]);
        queue_clear(&member->control.input);
        queue_clear(&member->control.output);
    }

    memset(&fake, 0, offsetof(struct fake, tree.config.text));
    fake.now = 1000;
    fake.addresses = 1;
    fake.tree.settings = (struct settings){"relay", 41300, "lan", "s3cret", "Al", .address_timeout_ms = 5000};
    member_init(&fake.member, &fake.tree, 1);
    member_enter(&fake.member, 0);
    member_take_over(&fake.member);
    member_rejoin(&fake.member, true);
}

void fake_configure(struct bytes text) {
    memcpy(fake.tree.config.text, text.data, text.size);
    fake.tree.config.size = (uint32_t)text.size;
}

void fake_run(void) {
    would_sleep = false;
    while (member_turn(&fake.member) && !would_sleep) {
    }
}

void fake_run_for(uint64_t ms) {
    uint64_t end = fake.now + ms;
    for (fake_run(); fake.now < end; fake_run())
        fake.now = earlier(fake.member.watch.deadline, end);
}

struct fake_socket *fake_of(const struct os_socket *socket) {
    if (!socket->open)
        abort();
    return &fake.sockets[socket->handle];
}

uintptr_t fake_game_socket(enum transport transport, struct endpoint local) {
    fake.sockets[fake.socket_count] = (struct fake_socket){.transport = transport, .local = local};
    return fake.socket_count++;
}

static struct fake_socket *newest_dialed(enum transport transport) {
    for (size_t i = fake.socket_count; i-- > 0;)
        if (fake.sockets[i].dialed && !fake.sockets[i].closed && fake.sockets[i].transport == transport)
            return &fake.sockets[i];
    return NULL;
}

struct fake_socket *relay_tcp(void) {
    return newest_dialed(TRANSPORT_TCP);
}

struct fake_socket *relay_udp(void) {
    return newest_dialed(TRANSPORT_UDP);
}

void relay_sends(struct message message) {
    wire_put_frame(&relay_tcp()->input, &message);
    fake_run();
}

void relay_sends_udp(struct message message) {
    wire_put_packet(&relay_udp()->input, &(struct packet){CLIENT_ID, UDP_TOKEN, message});
    fake_run();
}

void relay_hangs_up(void) {
    relay_tcp()->at_end = true;
    fake_run();
}

static void welcome(uint32_t client_id, uint16_t udp_port, struct message next) {
    fake_run();
    struct message first = {MESSAGE_WELCOME, .welcome = {client_id, UDP_TOKEN, OWN_ADDRESS, NETMASK, udp_port, 1}};
    wire_put_frame(&relay_tcp()->input, &first);
    relay_sends(next);
}

void relay_welcomes(uint16_t udp_port) {
    welcome(CLIENT_ID, udp_port, (struct message){MESSAGE_PONG, .nonce = (uint32_t)fake.now});
}

void relay_extends(uint32_t client_id, const char *secret) {
    struct extensions extensions = {MAX_STREAMS, bytes_of(secret), bytes_of("")};
    welcome(client_id, RELAY_UDP_PORT, (struct message){MESSAGE_EXTENSIONS, .extensions = extensions});
}

bool relay_gets(uint8_t type, struct message *message) {
    struct queue *output = &relay_tcp()->output;
    while (output->size) {
        struct bytes frame = queue_peek(output);
        frame.size = wire_frame_size(frame);
        queue_pop(output, frame.size);
        if (!wire_parse_frame(frame, message))
            abort();
        if (message->type == type)
            return true;
    }
    return false;
}

void os_lock(void) {
}

void os_unlock(void) {
}

void os_notify(void) {
}

void os_wake(void) {
}

void os_await(uint64_t deadline) {
    if (fake.while_blocked)
        fake.while_blocked();
    else
        fake.now = deadline;
}

bool os_spawn(void (*run)(void *context), void *context) {
    if (fake.has_slow_dns)
        fake.finish_lookup = run;
    else
        run(context);
    return true;
}

uint64_t os_now(void) {
    return fake.now;
}

void os_log(const char *line) {
    size_t used = strlen(fake.log);
    snprintf(fake.log + used, sizeof fake.log - used, "%s\n", line);
    member_log(&fake.member, line);
}

const char *os_error(void) {
    return "broken";
}

void os_wait(struct os_socket *const sockets[], size_t count, uint64_t deadline) {
    would_sleep = deadline > fake.now;
    for (size_t i = 0; i < count; i++) {
        const struct fake_socket *s = fake_of(sockets[i]);
        sockets[i]->readable = sockets[i]->wants_read && (s->input.size || s->at_end || s->broken || s->has_caller);
        sockets[i]->writable = sockets[i]->wants_write && (!s->full || s->broken);
        would_sleep &= !sockets[i]->readable && !sockets[i]->writable;
    }
}

size_t os_resolve(const char *host, struct os_address addresses[], size_t capacity) {
    (void)host;
    fake.lookups++;
    for (size_t i = 0; i < fake.addresses && i < capacity; i++)
        addresses[i].opaque[0] = i + 1;
    return fake.addresses;
}

bool os_random(uint8_t *buffer, size_t size) {
    static uint64_t state;
    for (size_t i = 0; i < size; i++) {
        state = state * 6364136223846793005U + 1;
        buffer[i] = (uint8_t)(state >> 56);
    }
    return !fake.has_no_randomness;
}

enum os_verdict os_judge(const struct bytes chain[], size_t count, const char *host) {
    fake.judgements++;
    return count && chain[0].size && *host ? fake.verdict : OS_UNFIT;
}

bool os_place_is_taken(uint32_t place) {
    return !fake.has_ended[place];
}

size_t os_socket_allowance(void) {
    return OS_MAX_SOCKETS;
}

uint64_t os_identify(uintptr_t handle) {
    return handle;
}

bool os_bind(uintptr_t handle, struct endpoint local) {
    fake.sockets[handle].local = (struct endpoint){local.address, local.port ? local.port : (uint16_t)(50000 + handle)};
    return true;
}

bool os_describe(uintptr_t handle, enum transport *transport, struct endpoint *local) {
    *transport = fake.sockets[handle].transport;
    *local = fake.sockets[handle].local;
    return true;
}

bool os_permits(uintptr_t handle, enum os_permission permission) {
    return permission == OS_SHARING ? fake.sockets[handle].shares
                                    : permission == OS_SUBNET_BROADCASTING || !fake.sockets[handle].forbids_broadcasts;
}

// By Linux's rules, under which the wildcard is in every address's way.
bool os_can_bind(enum transport transport, struct endpoint local, bool sharing) {
    for (const struct fake_socket *s = fake.sockets; s < fake.sockets + fake.socket_count; s++)
        if (!s->closed && s->transport == transport && s->local.port == local.port && !(sharing && s->shares) &&
            (s->local.address == local.address || s->local.address == ADDRESS_ANY || local.address == ADDRESS_ANY))
            return false;
    return true;
}

bool os_open(struct os_socket *socket, enum transport transport, struct endpoint *local) {
    *socket = (struct os_socket){.handle = fake_game_socket(transport, *local), .open = true};
    return os_bind(socket->handle, *local) && os_describe(socket->handle, &transport, local);
}

bool os_dial(struct os_socket *socket, enum transport transport, const struct os_address *address, uint16_t port) {
    os_open(socket, transport, &(struct endpoint){0});
    fake_of(socket)->dialed = address->opaque[0];
    return os_connect(socket, (struct endpoint){0, port});
}

bool os_listen(struct os_socket *socket) {
    fake_of(socket)->listening = true;
    return true;
}

bool os_accept(struct os_socket *listener, struct os_socket *accepted, struct endpoint *from) {
    struct fake_socket *s = fake_of(listener);
    s->has_caller = false;
    *from = s->from;
    return os_open(accepted, TRANSPORT_TCP, &s->local);
}

bool os_connect(struct os_socket *socket, struct endpoint to) {
    fake_of(socket)->to = to;
    return true;
}

bool os_is_connected(struct os_socket *socket) {
    return !fake_of(socket)->broken;
}

int os_send(struct os_socket *socket, struct bytes data, const struct endpoint *to) {
    struct fake_socket *s = fake_of(socket);
    if (s->broken || s->full)
        return s->broken ? OS_FAILED : OS_WOULD_BLOCK;
    if (s->transport == TRANSPORT_UDP && !s->keeps_all)
        queue_clear(&s->output);
    if (to)
        s->to = *to;
    for (struct fake_socket *each = fake.sockets; to && each < fake.sockets + fake.socket_count; each++)
        each->arrivals += each->local.port == to->port;
    s->sends++;
    queue_push(&s->output, data);
    return (int)data.size;
}

int os_receive(struct os_socket *socket, uint8_t *buffer, size_t capacity, struct endpoint *from) {
    struct fake_socket *s = fake_of(socket);
    if (!s->input.size)
        return s->broken ? OS_FAILED : s->at_end ? 0 : OS_WOULD_BLOCK;
    size_t size = earlier(s->input.size, capacity);
    memcpy(buffer, queue_peek(&s->input).data, size);
    queue_pop(&s->input, size);
    if (from)
        *from = s->from;
    return (int)size;
}

void os_shutdown(struct os_socket *socket) {
    fake_of(socket)->shut = true;
}

void os_close(struct os_socket *socket) {
    if (socket->open) {
        fake_of(socket)->closed = true;
        fake_of(socket)->reset = fake_of(socket)->resets_on_close;
    }
    *socket = (struct os_socket){0};
}

void os_reset_on_close(struct os_socket *socket, bool resets) {
    fake_of(socket)->resets_on_close = resets;
}

bool os_claim_port(enum transport transport, uint16_t port, uintptr_t *claim) {
    (void)transport;
    if (port == fake.port_of_other_copy)
        return false;
    fake.claims++;
    *claim = port;
    return true;
}

void os_release_port(uintptr_t claim) {
    (void)claim;
    fake.claims--;
}
