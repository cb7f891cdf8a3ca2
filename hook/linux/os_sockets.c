// The sockets of os.h that a link needs.
#include "base.h"

#include "../core/clock.h"

#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

// Holds a burst of 256 KiB several times over, if net.core.rmem_max allows.
enum { UDP_BUFFER_BYTES = 1024 * 1024 };

// Keeps a backlog in the hook, where datagrams can overtake stream data and stale ones can be dropped.
enum { TCP_UNSENT_BYTES = 32 * 1024 };

// os_resolve puts getaddrinfo's own codes, which are negative, in errno.
const char *os_error(void) {
    return errno < 0 ? gai_strerror(errno) : strerror(errno);
}

int socket_option(int descriptor, int level, int name) {
    int value = 0;
    getsockopt(descriptor, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

void set_own_option(const struct os_socket *socket, int level, int name, int value) {
    setsockopt(descriptor_of(socket), level, name, &value, sizeof value);
}

bool adopt_own(struct os_socket *socket, int descriptor, enum transport transport) {
    descriptor = keep(descriptor, KEPT_UNTIL_FORK);
    *socket = (struct os_socket){.handle = (uintptr_t)descriptor, .open = descriptor >= 0};
    if (socket->open && transport == TRANSPORT_TCP) {
        set_own_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
        set_own_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, TCP_UNSENT_BYTES);
    } else if (socket->open) {
        set_own_option(socket, SOL_SOCKET, SO_RCVBUF, UDP_BUFFER_BYTES);
        set_own_option(socket, SOL_SOCKET, SO_SNDBUF, UDP_BUFFER_BYTES);
    }
    return socket->open;
}

bool platform_create_socket(struct os_socket *created, int family, enum transport transport) {
    int type = transport == TRANSPORT_TCP ? SOCK_STREAM : SOCK_DGRAM;
    return adopt_own(created, socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), transport);
}

bool platform_start_connecting(struct os_socket *socket, const void *address, socklen_t size) {
    return connect(descriptor_of(socket), (const struct sockaddr *)address, size) == 0 || errno == EINPROGRESS;
}

void platform_wait(struct os_socket *const sockets[], size_t count, uint64_t deadline) {
    static struct pollfd polls[OS_MAX_SOCKETS + 1];
    for (size_t i = 0; i < count; i++) {
        short events = (short)((sockets[i]->wants_read ? POLLIN : 0) | (sockets[i]->wants_write ? POLLOUT : 0));
        polls[i] = (struct pollfd){descriptor_of(sockets[i]), events, 0};
    }
    polls[count] = (struct pollfd){descriptor_of(&waker), POLLIN, 0};
    uint64_t now = os_now();
    int wait_ms = deadline > now ? (int)earlier(deadline - now, INT32_MAX) : 0;

    os_unlock();
    poll(polls, count + 1, wait_ms);
    os_lock();

    if (polls[count].revents)
        os_receive(&waker, &(uint8_t){0}, 1, NULL);
    for (size_t i = 0; i < count; i++) {
        sockets[i]->readable = sockets[i]->wants_read && polls[i].revents & ~POLLOUT;
        sockets[i]->writable = sockets[i]->wants_write && polls[i].revents & ~POLLIN;
    }
}

struct lookup {
    const char *host;
    struct addrinfo *found;
    int error;
};

static void look_up(void *given) {
    struct lookup *lookup = given;
    lookup->error = getaddrinfo(lookup->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &lookup->found);
}

size_t os_resolve(const char *host, struct os_address addresses[], size_t capacity) {
    struct lookup lookup = {host, NULL, EAI_AGAIN};
    os_unlock();
    run_apart(look_up, &lookup);
    os_lock();
    size_t count = sockets_take_addresses(lookup.found, addresses, capacity);
    errno = lookup.error;
    return count;
}

bool os_is_connected(struct os_socket *socket) {
    errno = socket_option(descriptor_of(socket), SOL_SOCKET, SO_ERROR);
    return !errno;
}

static int outcome(ssize_t result) {
    return result >= 0 ? (int)result : errno == EAGAIN ? OS_WOULD_BLOCK : OS_FAILED;
}

int os_send(struct os_socket *socket, struct bytes data, const struct endpoint *to) {
    union address address;
    socklen_t size = to ? address_make(&address, AF_INET, *to) : 0;
    return outcome(sendto(descriptor_of(socket), data.data, data.size, MSG_NOSIGNAL, to ? &address.any : NULL, size));
}

int os_receive(struct os_socket *socket, uint8_t *buffer, size_t capacity, struct endpoint *from) {
    union address address = {0};
    ssize_t size = recvfrom(descriptor_of(socket), buffer, capacity, 0, &address.any, &(socklen_t){sizeof address});
    if (from)
        *from = to_endpoint(&address.v4);
    return outcome(size);
}

void os_close(struct os_socket *socket) {
    int error = errno;
    if (socket->open)
        close_kept(descriptor_of(socket));
    errno = error;
    *socket = (struct os_socket){0};
}

// Such a socket stays on its device's network, from where it could not reach a stand-in.
static bool is_tied_to_a_device(int descriptor) {
    char name[IFNAMSIZ] = "";
    getsockopt(descriptor, SOL_SOCKET, SO_BINDTODEVICE, name, &(socklen_t){sizeof name});
    return *name != 0;
}

bool os_describe(uintptr_t handle, enum transport *transport, struct endpoint *local) {
    int descriptor = (int)handle, protocol = socket_option(descriptor, SOL_SOCKET, SO_PROTOCOL);
    union address address = {0};
    if ((protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) ||
        socket_option(descriptor, SOL_SOCKET, SO_TYPE) == SOCK_RAW || is_tied_to_a_device(descriptor) ||
        getsockname(descriptor, &address.any, &(socklen_t){sizeof address}) != 0 ||
        (address.any.sa_family == AF_INET6 && socket_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY)))
        return false;
    *transport = protocol == IPPROTO_TCP ? TRANSPORT_TCP : TRANSPORT_UDP;
    return address_read(&address.any, sizeof address, local);
}

bool os_bind(uintptr_t handle, struct endpoint local) {
    union address address;
    socklen_t size = address_make(&address, socket_option((int)handle, SOL_SOCKET, SO_DOMAIN), local);
    return bind((int)handle, &address.any, size) == 0;
}
