#include "own_sockets.h"

#include <string.h>

_Static_assert(sizeof(struct os_address) >= sizeof(struct sockaddr_in6), "an address of either family must fit");

struct os_socket waker;
struct endpoint waker_endpoint;

static bool close_unless(bool succeeded, struct os_socket *socket) {
    if (!succeeded)
        os_close(socket);
    return succeeded;
}

bool sockets_open(struct os_socket *socket, enum transport transport, struct endpoint *local) {
    return platform_create_socket(socket, AF_INET, transport) &&
           close_unless(os_bind(socket->handle, *local) && os_describe(socket->handle, &transport, local), socket);
}

bool sockets_open_waker(void) {
    waker_endpoint = (struct endpoint){ADDRESS_LOCALHOST, 0};
    return sockets_open(&waker, TRANSPORT_UDP, &waker_endpoint);
}

bool os_connect(struct os_socket *socket, struct endpoint to) {
    struct sockaddr_in address = to_sockaddr(to);
    return platform_start_connecting(socket, &address, sizeof address);
}

bool os_dial(struct os_socket *socket, enum transport transport, const struct os_address *address, uint16_t port) {
    struct sockaddr_in6 to; // the family and the port are in the same place for IPv4
    memcpy(&to, address, sizeof to);
    to.sin6_port = htons(port);
    return platform_create_socket(socket, to.sin6_family, transport) &&
           close_unless(platform_start_connecting(socket, &to, sizeof to), socket);
}

size_t sockets_take_addresses(struct addrinfo *found, struct os_address addresses[], size_t capacity) {
    size_t count = 0;
    for (const struct addrinfo *each = found; each && count < capacity; each = each->ai_next)
        if (each->ai_family == AF_INET || each->ai_family == AF_INET6)
            memcpy(&addresses[count++], each->ai_addr, each->ai_addrlen);
    if (found)
        freeaddrinfo(found);
    return count;
}
