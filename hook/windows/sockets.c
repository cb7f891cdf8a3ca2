// Hooks of the socket calls that take or give an address. core/calls.c decides what becomes of each.
#include "hook.h"

// wsock32 has a recvfrom of its own, which wsock32.def imports under this name.
int WINAPI wsock32_recvfrom(SOCKET s, char *buffer, int size, int flags, struct sockaddr *from, int *from_size);

static bool is_ipv4(const struct sockaddr *address, int size) {
    return address && size >= (int)sizeof(struct sockaddr_in) && address->sa_family == AF_INET && !is_hook_thread();
}

static struct endpoint endpoint_of(const struct sockaddr *address) {
    return to_endpoint((const struct sockaddr_in *)address);
}

static void store(struct sockaddr *address, struct endpoint endpoint) {
    *(struct sockaddr_in *)address = to_sockaddr(endpoint);
}

typedef enum route router(struct member *member, uintptr_t handle, struct endpoint *address);

// Asks route about the game's address, and points *address at the stand-in, in storage, if there is one.
static enum route redirect(router *route, SOCKET s, const struct sockaddr **address, int size,
                           struct sockaddr_in *storage) {
    if (!is_ipv4(*address, size))
        return ROUTE_REAL;
    struct endpoint endpoint = endpoint_of(*address);
    enum route result;
    KEEPING_ERROR(result = route(&member, s, &endpoint));
    if (result == ROUTE_STAND_IN) {
        *storage = to_sockaddr(endpoint);
        *address = (const struct sockaddr *)storage;
    } else if (result == ROUTE_FAILED) {
        WSASetLastError(WSAENOBUFS);
    }
    return result;
}

// Doing this twice is harmless, which matters because one of the system's receive calls may be built on another.
static void show_sender(struct sockaddr *from, const int *size) {
    if (size && is_ipv4(from, *size))
        KEEPING_ERROR(store(from, calls_sender(&member, endpoint_of(from))));
}

// A datagram that was too long for the buffer is an error, but has a sender all the same.
static bool received(int result) {
    return result != SOCKET_ERROR || WSAGetLastError() == WSAEMSGSIZE;
}

static int WINAPI hook_bind(SOCKET s, const struct sockaddr *local, int size) {
    struct sockaddr_in storage;
    enum route route = redirect(calls_bind, s, &local, size, &storage);
    int result = bind(s, local, size);
    if (result == 0 && is_ipv4(local, size))
        KEEPING_ERROR(calls_bound(&member, s, route));
    return result;
}

static int WINAPI hook_connect(SOCKET s, const struct sockaddr *to, int size) {
    struct sockaddr_in storage;
    enum route route = redirect(calls_connect, s, &to, size, &storage);
    int result = route == ROUTE_FAILED ? SOCKET_ERROR : connect(s, to, size);
    if (result == 0)
        KEEPING_ERROR(calls_connected(&member, s, route));
    return result;
}

static int WINAPI hook_listen(SOCKET s, int backlog) {
    int result = listen(s, backlog);
    if (result == 0)
        KEEPING_ERROR(calls_listening(&member, s));
    return result;
}

static int WINAPI hook_getpeername(SOCKET s, struct sockaddr *peer, int *size) {
    int result = getpeername(s, peer, size);
    if (result == 0 && is_ipv4(peer, *size))
        KEEPING_ERROR(store(peer, calls_peer_name(&member, s, endpoint_of(peer))));
    return result;
}

static int WINAPI hook_getsockname(SOCKET s, struct sockaddr *local, int *size) {
    int result = getsockname(s, local, size);
    if (result == 0 && is_ipv4(local, *size))
        KEEPING_ERROR(store(local, calls_local_name(&member, s, endpoint_of(local))));
    return result;
}

static SOCKET WINAPI hook_accept(SOCKET s, struct sockaddr *from, int *size) {
    // The hook needs the caller's address even if the game does not.
    SOCKADDR_STORAGE storage;
    int storage_size = sizeof storage;
    if (!from) {
        from = (struct sockaddr *)&storage;
        size = &storage_size;
    }
    SOCKET accepted = accept(s, from, size);
    if (accepted != INVALID_SOCKET && size && is_ipv4(from, *size))
        KEEPING_ERROR(store(from, calls_accepted(&member, accepted, endpoint_of(from))));
    return accepted;
}

static int WINAPI hook_closesocket(SOCKET s) {
    KEEPING_ERROR(calls_closing(&member, s));
    return closesocket(s);
}

static int WINAPI hook_sendto(SOCKET s, const char *data, int size, int flags, const struct sockaddr *to, int to_size) {
    struct sockaddr_in storage;
    if (redirect(calls_send, s, &to, to_size, &storage) == ROUTE_FAILED)
        return SOCKET_ERROR;
    return sendto(s, data, size, flags, to, to_size);
}

static int WINAPI hook_WSASendTo(SOCKET s, WSABUF *buffers, DWORD count, DWORD *sent, DWORD flags,
                                 const struct sockaddr *to, int to_size, WSAOVERLAPPED *overlapped,
                                 LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
    struct sockaddr_in storage;
    if (redirect(calls_send, s, &to, to_size, &storage) == ROUTE_FAILED)
        return SOCKET_ERROR;
    return WSASendTo(s, buffers, count, sent, flags, to, to_size, overlapped, routine);
}

static int WINAPI hook_recvfrom(SOCKET s, char *buffer, int size, int flags, struct sockaddr *from, int *from_size) {
    int result = recvfrom(s, buffer, size, flags, from, from_size);
    if (received(result))
        show_sender(from, from_size);
    return result;
}

static int WINAPI hook_wsock32_recvfrom(SOCKET s, char *buffer, int size, int flags, struct sockaddr *from,
                                        int *from_size) {
    int result = wsock32_recvfrom(s, buffer, size, flags, from, from_size);
    if (received(result))
        show_sender(from, from_size);
    return result;
}

static int WINAPI hook_WSARecvFrom(SOCKET s, WSABUF *buffers, DWORD count, DWORD *size, DWORD *flags,
                                   struct sockaddr *from, int *from_size, WSAOVERLAPPED *overlapped,
                                   LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
    int result = WSARecvFrom(s, buffers, count, size, flags, from, from_size, overlapped, routine);
    // An overlapped call's buffers may already belong to the thread that was told of its completion.
    if (!overlapped && received(result))
        show_sender(from, from_size);
    return result;
}

// wsock32 forwards the rest of these to ws2_32.
const struct hook socket_hooks[] = {
    HOOK("ws2_32", bind),
    HOOK("ws2_32", connect),
    HOOK("ws2_32", listen),
    HOOK("ws2_32", accept),
    HOOK("ws2_32", getpeername),
    HOOK("ws2_32", getsockname),
    HOOK("ws2_32", closesocket),
    HOOK("ws2_32", sendto),
    HOOK("ws2_32", WSASendTo),
    HOOK("ws2_32", recvfrom),
    HOOK("ws2_32", WSARecvFrom),
    {"wsock32", "recvfrom", (void (*)(void))hook_wsock32_recvfrom},
    {0},
};

const struct hook *const socket_tables[] = {socket_hooks, NULL};
