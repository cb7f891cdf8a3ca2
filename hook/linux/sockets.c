// Hooks of the calls that make, name and connect a socket. core/calls.c decides what becomes of each.
#include "hook.h"

#include <string.h>
#include <sys/socket.h>

bool aim(struct target *target, router *route, int descriptor, const struct sockaddr *address, socklen_t size) {
    *target = (struct target){ROUTE_REAL, address, size, {{0}}};
    if (address && size >= sizeof(struct sockaddr_in) &&
        (address->sa_family == AF_INET || address->sa_family == AF_INET6))
        HOOKED(target_route(target, route, (uintptr_t)descriptor));
    int error = target_error(target);
    if (error)
        errno = error;
    return !error;
}

void give_address(const void *address, socklen_t size, void *to, socklen_t *room) {
    memcpy(to, address, (size_t)earlier(size, *room));
    *room = size;
}

// The hook starts here, so that it sees all that becomes of the socket.
INTERPOSED int socket(int family, int type, int protocol) {
    if (family == AF_INET || family == AF_INET6)
        HOOKED();
    return REAL(socket)(family, type, protocol);
}

INTERPOSED int bind(int descriptor, __CONST_SOCKADDR_ARG local, socklen_t size) {
    struct target target;
    if (!aim(&target, calls_bind_or_filter, descriptor, local.__sockaddr__, size))
        return -1;
    int result = REAL(bind)(descriptor, target.address, target.size);
    if (result == 0)
        HOOKED_IF_STARTED(calls_bound(&member, (uintptr_t)descriptor, target.route));
    else
        HOOKED_IF_STARTED(calls_bind_failed(&member, (uintptr_t)descriptor));
    return result;
}

// On loopback the kernel lets a send buffer grow to megabytes, where a message would wait a second behind a download.
// This is about what one starts with on a real LAN. A size that the game chooses, before or after, stands.
static void shorten_send_buffer(int descriptor) {
    enum { BYTES = 32 * 1024, GAME_HAS_CHOSEN = 1 }; // the kernel doubles the first
    if (socket_option(descriptor, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
        !(socket_option(descriptor, SOL_SOCKET, SO_BUF_LOCK) & GAME_HAS_CHOSEN))
        setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &(int){BYTES}, sizeof(int));
}

INTERPOSED int connect(int descriptor, __CONST_SOCKADDR_ARG to, socklen_t size) {
    struct target target;
    if (!aim(&target, is_ping_socket(descriptor) ? connect_ping : calls_connect, descriptor, to.__sockaddr__, size))
        return -1;
    if (target.route == ROUTE_STAND_IN)
        HOOKED(shorten_send_buffer(descriptor));
    int result = REAL(connect)(descriptor, target.address, target.size);
    if (result == 0)
        HOOKED_IF_STARTED(calls_connected(&member, (uintptr_t)descriptor, target.route));
    return result;
}

INTERPOSED int listen(int descriptor, int backlog) {
    HOOKED_IF_STARTED(calls_will_listen(&member, (uintptr_t)descriptor));
    int result = REAL(listen)(descriptor, backlog);
    if (result == 0)
        HOOKED_IF_STARTED(calls_listening(&member, (uintptr_t)descriptor));
    return result;
}

// A whole address, whatever room the game has for it.
struct name {
    union {
        union address ip;
        struct sockaddr_storage any;
    };
    socklen_t size;
};

typedef struct endpoint namer(struct member *member, uintptr_t handle, struct endpoint real);

// Returns whether the game is shown another address than the real one.
static bool show(namer *translate, int descriptor, struct name *name, struct sockaddr *to, socklen_t *room) {
    struct endpoint real, shown;
    bool differs = address_read(&name->ip.any, name->size, &real) &&
                   HOOKED(shown = translate(&member, (uintptr_t)descriptor, real)) && !endpoint_equal(shown, real);
    if (differs)
        address_replace(&name->ip.any, shown);
    if (to && room)
        give_address(name, name->size, to, room);
    return differs;
}

static int ask_name(__typeof__(getsockname) *ask, namer *translate, int descriptor, struct sockaddr *to,
                    socklen_t *room) {
    if (!to || !room || (int)*room < 0)
        return ask(descriptor, to, room);
    struct name name = {.size = sizeof name.any};
    int result = ask(descriptor, &name.ip.any, &name.size);
    if (result == 0)
        show(translate, descriptor, &name, to, room);
    return result;
}

INTERPOSED int getsockname(int descriptor, __SOCKADDR_ARG local, socklen_t *room) {
    return ask_name(REAL(getsockname), calls_local_name, descriptor, local.__sockaddr__, room);
}

INTERPOSED int getpeername(int descriptor, __SOCKADDR_ARG peer, socklen_t *room) {
    return ask_name(REAL(getpeername), calls_peer_name, descriptor, peer.__sockaddr__, room);
}

INTERPOSED int accept4(int listener, __SOCKADDR_ARG from, socklen_t *room, int flags) {
    struct name name = {.size = sizeof name.any};
    int descriptor = REAL(accept4)(listener, &name.ip.any, &name.size, flags);
    if (descriptor >= 0 && show(calls_accepted, descriptor, &name, from.__sockaddr__, room))
        HOOKED(shorten_send_buffer(descriptor));
    return descriptor;
}

INTERPOSED int accept(int listener, __SOCKADDR_ARG from, socklen_t *room) {
    return accept4(listener, from, room, 0);
}
