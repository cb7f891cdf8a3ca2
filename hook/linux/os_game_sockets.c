// The sockets of os.h that only the hook has: the game's, and the stand-ins that face them.
#include "hook.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

// What a stand-in holds is ahead of the game's next message. Loopback's own segments, of 64 KiB, would not fit.
enum { STAND_IN_SEGMENT_BYTES = 1460, STAND_IN_BUFFER_BYTES = 16 * 1024 };

bool os_start_sockets(void) {
    os_lock();
    bool is_open = sockets_open_waker();
    os_unlock();
    return is_open;
}

void os_forget_sockets(void) {
    waker = (struct os_socket){0};
}

bool os_open(struct os_socket *socket, enum transport transport, struct endpoint *local) {
    bool is_open = sockets_open(socket, transport, local);
    if (is_open && transport == TRANSPORT_TCP) {
        set_own_option(socket, IPPROTO_TCP, TCP_MAXSEG, STAND_IN_SEGMENT_BYTES);
        set_own_option(socket, SOL_SOCKET, SO_RCVBUF, STAND_IN_BUFFER_BYTES);
    }
    return is_open;
}

bool os_listen(struct os_socket *socket) {
    return listen(descriptor_of(socket), SOMAXCONN) == 0;
}

bool os_accept(struct os_socket *listener, struct os_socket *accepted, struct endpoint *from) {
    union address address = {0};
    int descriptor =
        accept4(descriptor_of(listener), &address.any, &(socklen_t){sizeof address}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    *from = to_endpoint(&address.v4);
    return adopt_own(accepted, descriptor, TRANSPORT_TCP);
}

void os_shutdown(struct os_socket *socket) {
    shutdown(descriptor_of(socket), SHUT_WR);
}

void os_reset_on_close(struct os_socket *socket, bool resets) {
    setsockopt(descriptor_of(socket), SOL_SOCKET, SO_LINGER, &(struct linger){resets, 0}, sizeof(struct linger));
}

uint64_t os_identify(uintptr_t handle) {
    struct stat64 status;
    return fstat64((int)handle, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

bool os_permits(uintptr_t handle, enum os_permission permission) {
    if (permission != OS_SHARING)
        return socket_option((int)handle, SOL_SOCKET, SO_BROADCAST);
    return socket_option((int)handle, SOL_SOCKET, SO_REUSEADDR) || socket_option((int)handle, SOL_SOCKET, SO_REUSEPORT);
}

bool os_can_bind(enum transport transport, struct endpoint local, bool sharing) {
    struct os_socket trial;
    if (!platform_create_socket(&trial, AF_INET, transport))
        return false;
    set_own_option(&trial, SOL_SOCKET, SO_REUSEADDR, sharing);
    set_own_option(&trial, SOL_SOCKET, SO_REUSEPORT, sharing);
    bool is_bound = os_bind(trial.handle, local);
    os_close(&trial);
    return is_bound;
}

// A claim is an abstract socket's name, which belongs to the network namespace, as ports do.
bool os_claim_port(enum transport transport, uint16_t port, uintptr_t *claim) {
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "lanyard-%s-%u", transport == TRANSPORT_TCP ? "tcp" : "udp",
             port);
    int descriptor = keep(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), KEPT_UNTIL_EXEC);
    if (descriptor < 0)
        return true;
    if (bind(descriptor, (struct sockaddr *)&name, sizeof name) == 0) {
        *claim = (uintptr_t)descriptor;
        return true;
    }
    bool is_taken = errno == EADDRINUSE;
    close_kept(descriptor);
    return !is_taken;
}

void os_release_port(uintptr_t claim) {
    close_kept((int)claim);
}
