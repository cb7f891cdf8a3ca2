// The sockets of os.h that only the hook has: the game's, and the stand-ins that face them.
#include "hook.h"

static bool udp_lacks_aliases; // as found at the start

// Wine binds a UDP socket on any loopback address but 127.0.0.1 to the wildcard, and its datagrams then come from
// 127.0.0.1. So a datagram is sent from an alias, to see.
static bool alias_is_kept(void) {
    struct os_socket socket;
    struct endpoint alias = {ADDRESS_LOCALHOST + 1, 0}, from = {0};
    if (os_open(&socket, TRANSPORT_UDP, &alias) && os_send(&socket, bytes_of("?"), &waker_endpoint) > 0) {
        select(0, &(fd_set){1, {waker.handle}}, NULL, NULL, &(struct timeval){.tv_sec = 1});
        os_receive(&waker, &(uint8_t){0}, 1, &from);
    }
    os_close(&socket);
    return endpoint_equal(from, alias);
}

// The first socket makes Winsock load its providers. That takes the loader lock, so ours must not be held.
bool os_start_sockets(void) {
    if (!sockets_open_waker())
        return false;
    os_start_random();
    udp_lacks_aliases = !alias_is_kept();
    return true;
}

bool os_open(struct os_socket *socket, enum transport transport, struct endpoint *local) {
    if (transport == TRANSPORT_UDP && udp_lacks_aliases && address_is_loopback(local->address))
        local->address = ADDRESS_LOCALHOST;
    bool is_open = sockets_open(socket, transport, local);
    if (is_open && transport == TRANSPORT_TCP) // or it may grow to megabytes, all ahead of the game's next message
        set_own_option(socket->handle, SOL_SOCKET, SO_RCVBUF, RECEIVE_BYTES);
    return is_open;
}

bool os_listen(struct os_socket *socket) {
    return listen(socket->handle, SOMAXCONN) == 0;
}

bool os_accept(struct os_socket *listener, struct os_socket *accepted, struct endpoint *from) {
    struct sockaddr_in address = {0};
    SOCKET handle = accept(listener->handle, (struct sockaddr *)&address, &(int){sizeof address});
    *from = to_endpoint(&address);
    return adopt_own(accepted, handle, TRANSPORT_TCP);
}

void os_shutdown(struct os_socket *socket) {
    shutdown(socket->handle, SD_SEND);
}

void os_reset_on_close(struct os_socket *socket, bool resets) {
    struct linger linger = {.l_onoff = resets, .l_linger = 0};
    setsockopt(socket->handle, SOL_SOCKET, SO_LINGER, (const char *)&linger, sizeof linger);
}

size_t os_socket_allowance(void) {
    return OS_MAX_SOCKETS;
}

uint64_t os_identify(uintptr_t handle) {
    return (uint64_t)GetCurrentProcessId() << 32 | (uint32_t)handle;
}

bool os_permits(uintptr_t handle, enum os_permission permission) {
    if (permission == OS_SUBNET_BROADCASTING)
        return true;
    BOOL value = FALSE;
    int name = permission == OS_BROADCASTING ? SO_BROADCAST : SO_REUSEADDR;
    getsockopt(handle, SOL_SOCKET, name, (char *)&value, &(int){sizeof value});
    return value;
}

bool os_can_bind(enum transport transport, struct endpoint local, bool sharing) {
    struct os_socket trial;
    if (!platform_create_socket(&trial, AF_INET, transport))
        return false;
    set_own_option(trial.handle, SOL_SOCKET, SO_REUSEADDR, sharing);
    bool is_bound = os_bind(trial.handle, local);
    os_close(&trial);
    return is_bound;
}

// A claim is a named event, which the system removes even if its process crashes.
bool os_claim_port(enum transport transport, uint16_t port, uintptr_t *claim) {
    char name[sizeof "lanyard-udp-65535"];
    snprintf(name, sizeof name, "lanyard-%s-%u", transport == TRANSPORT_TCP ? "tcp" : "udp", port);
    HANDLE event = CreateEventA(NULL, FALSE, FALSE, name);
    if (event && GetLastError() == ERROR_ALREADY_EXISTS) {
        CloseHandle(event);
        return false;
    }
    *claim = (uintptr_t)event;
    return true;
}

void os_release_port(uintptr_t claim) {
    CloseHandle((HANDLE)claim);
}
