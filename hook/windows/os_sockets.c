// The sockets of os.h that a link needs.
#define FD_SETSIZE (OS_MAX_SOCKETS + 1)
#include "../core/os.h"

#include "../core/clock.h"
#include "base.h"

#include <stdio.h>
#include <string.h>

// Holds a burst of 256 KiB several times over. The default is 8 to 64 KiB.
enum { UDP_BUFFER_BYTES = 1024 * 1024 };

static int(WINAPI *wsa_poll)(WSAPOLLFD *sockets, ULONG count, int timeout); // not on XP

const char *os_error(void) {
    static const struct {
        int code;
        const char *text;
    } known[] = {
        {WSAECONNREFUSED, "connection refused"}, {WSAECONNRESET, "connection reset"},
        {WSAECONNABORTED, "connection aborted"}, {WSAETIMEDOUT, "timed out"},
        {WSAENETUNREACH, "network unreachable"}, {WSAEHOSTUNREACH, "host unreachable"},
        {WSAHOST_NOT_FOUND, "no such host"},     {WSATRY_AGAIN, "no answer from DNS"},
        {WSAEACCES, "blocked on this computer"},
    };
    int code = WSAGetLastError();
    for (size_t i = 0; i < ARRAYSIZE(known); i++)
        if (known[i].code == code)
            return known[i].text;
    static char other[32];
    snprintf(other, sizeof other, "Windows error %d", code);
    return other;
}

void set_own_option(SOCKET handle, int level, int name, int value) {
    setsockopt(handle, level, name, (const char *)&value, sizeof value);
}

bool adopt_own(struct os_socket *socket, SOCKET handle, enum transport transport) {
    *socket = (struct os_socket){.handle = handle, .open = handle != INVALID_SOCKET};
    if (!socket->open)
        return false;
    SetHandleInformation((HANDLE)handle, HANDLE_FLAG_INHERIT, 0);
    u_long non_blocking = 1;
    ioctlsocket(handle, (long)FIONBIO, &non_blocking);
    if (transport == TRANSPORT_TCP) {
        set_own_option(handle, IPPROTO_TCP, TCP_NODELAY, TRUE);
    } else {
        set_own_option(handle, SOL_SOCKET, SO_RCVBUF, UDP_BUFFER_BYTES);
        set_own_option(handle, SOL_SOCKET, SO_SNDBUF, UDP_BUFFER_BYTES);
    }
    return true;
}

bool platform_create_socket(struct os_socket *created, int family, enum transport transport) {
    return adopt_own(created, socket(family, transport == TRANSPORT_TCP ? SOCK_STREAM : SOCK_DGRAM, 0), transport);
}

bool platform_start_connecting(struct os_socket *socket, const void *address, socklen_t size) {
    return connect(socket->handle, address, size) == 0 || WSAGetLastError() == WSAEWOULDBLOCK;
}

bool os_start_winsock(void) {
    FARPROC found = GetProcAddress(GetModuleHandleW(L"ws2_32"), "WSAPoll");
    memcpy(&wsa_poll, &found, sizeof found);
    WSADATA data;
    int error = WSAStartup(MAKEWORD(2, 2), &data);
    WSASetLastError(error);
    return !error;
}

static void add(fd_set *set, const struct os_socket *socket) {
    set->fd_array[set->fd_count++] = socket->handle; // FD_SET would search the whole set first
}

void platform_wait(struct os_socket *const sockets[], size_t count, uint64_t deadline) {
    static fd_set reads, writes, failures;
    reads.fd_count = writes.fd_count = failures.fd_count = 0;
    add(&reads, &waker);
    for (size_t i = 0; i < count; i++) {
        if (sockets[i]->wants_read)
            add(&reads, sockets[i]);
        if (sockets[i]->wants_write)
            add(&writes, sockets[i]);
        if (sockets[i]->wants_write && !sockets[i]->wants_read) // where Winsock reports a failed connect
            add(&failures, sockets[i]);
    }
    uint64_t now = os_now();
    long wait_ms = deadline > now ? (long)earlier(deadline - now, INT32_MAX) : 0;

    os_unlock();
    int ready = select(0, &reads, &writes, &failures, &(struct timeval){wait_ms / 1000, wait_ms % 1000 * 1000});
    os_lock();

    if (ready <= 0)
        return;
    if (FD_ISSET(waker.handle, &reads))
        os_receive(&waker, &(uint8_t){0}, 1, NULL);
    for (size_t i = 0; i < count; i++) {
        struct os_socket *socket = sockets[i];
        socket->readable = socket->wants_read && FD_ISSET(socket->handle, &reads);
        socket->writable =
            socket->wants_write && (FD_ISSET(socket->handle, &writes) || FD_ISSET(socket->handle, &failures));
    }
}

size_t os_resolve(const char *host, struct os_address addresses[], size_t capacity) {
    struct addrinfo *found = NULL;
    os_unlock();
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    os_lock();
    size_t count = sockets_take_addresses(found, addresses, capacity);
    WSASetLastError(error);
    return count;
}

bool os_is_connected(struct os_socket *socket) {
    int error = 0;
    if (getsockopt(socket->handle, SOL_SOCKET, SO_ERROR, (char *)&error, &(int){sizeof error}) != 0)
        return false;
    WSASetLastError(error);
    return !error;
}

static int outcome(int result) {
    return result >= 0 ? result : WSAGetLastError() == WSAEWOULDBLOCK ? OS_WOULD_BLOCK : OS_FAILED;
}

int os_send(struct os_socket *socket, struct bytes data, const struct endpoint *to) {
    if (!to)
        return outcome(send(socket->handle, (const char *)data.data, (int)data.size, 0));
    struct sockaddr_in address = to_sockaddr(*to);
    return outcome(
        sendto(socket->handle, (const char *)data.data, (int)data.size, 0, (void *)&address, sizeof address));
}

// Wine's recv takes a reset that select has seen for an orderly close. Only WSAPoll still tells them apart.
static bool was_reset(const struct os_socket *socket) {
    WSAPOLLFD poll = {.fd = socket->handle, .events = POLLRDNORM};
    if (!wsa_poll || wsa_poll(&poll, 1, 0) != 1 || !(poll.revents & POLLERR))
        return false;
    WSASetLastError(WSAECONNRESET);
    return true;
}

int os_receive(struct os_socket *socket, uint8_t *buffer, size_t capacity, struct endpoint *from) {
    if (!from) {
        int size = recv(socket->handle, (char *)buffer, (int)capacity, 0);
        return size == 0 && was_reset(socket) ? OS_FAILED : outcome(size);
    }
    struct sockaddr_in address = {0};
    int size = recvfrom(socket->handle, (char *)buffer, (int)capacity, 0, (void *)&address, &(int){sizeof address});
    *from = to_endpoint(&address);
    return outcome(size);
}

void os_close(struct os_socket *socket) {
    if (socket->open)
        KEEPING_ERROR(closesocket(socket->handle));
    *socket = (struct os_socket){0};
}

static bool get_protocol(SOCKET handle, WSAPROTOCOL_INFOW *protocol) {
    return getsockopt(handle, SOL_SOCKET, SO_PROTOCOL_INFOW, (char *)protocol, &(int){sizeof *protocol}) == 0;
}

static bool carries_ipv4(SOCKET handle, int family) {
    DWORD only_ipv6 = TRUE; // and left so on XP, which has no dual stack
    if (family == AF_INET6)
        getsockopt(handle, IPPROTO_IPV6, IPV6_V6ONLY, (char *)&only_ipv6, &(int){sizeof only_ipv6});
    return family == AF_INET || !only_ipv6;
}

bool os_describe(uintptr_t handle, enum transport *transport, struct endpoint *local) {
    WSAPROTOCOL_INFOW protocol;
    if (!get_protocol(handle, &protocol) || !carries_ipv4(handle, protocol.iAddressFamily) ||
        (protocol.iSocketType != SOCK_STREAM && protocol.iSocketType != SOCK_DGRAM))
        return false;
    *transport = protocol.iSocketType == SOCK_STREAM ? TRANSPORT_TCP : TRANSPORT_UDP;
    union address address = {.v6.sin6_family = AF_INET6}; // and left so if the socket is not bound
    getsockname(handle, &address.any, &(int){sizeof address});
    return address_read(&address.any, sizeof address, local);
}

bool os_bind(uintptr_t handle, struct endpoint local) {
    WSAPROTOCOL_INFOW protocol;
    union address address;
    return get_protocol(handle, &protocol) &&
           bind(handle, &address.any, address_make(&address, protocol.iAddressFamily, local)) == 0;
}
