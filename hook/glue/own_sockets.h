// The part of the hook's own sockets that is the same on every platform, which includes os_dial and os_connect. The
// client library has it too.
#pragma once

#include "../core/os.h"
#include "addresses.h"

#ifndef _WIN32
#include <netdb.h>
#endif

// The owner's, at which a datagram from any process ends os_wait.
extern struct os_socket waker;
extern struct endpoint waker_endpoint;
bool sockets_open_waker(void);

// As os_open, on a system that can use every alias.
bool sockets_open(struct os_socket *socket, enum transport transport, struct endpoint *local);

// Copies what getaddrinfo has found, if anything, and frees it.
size_t sockets_take_addresses(struct addrinfo *found, struct os_address addresses[], size_t capacity);

// Each platform defines these.
bool platform_create_socket(struct os_socket *created, int family, enum transport transport);
bool platform_start_connecting(struct os_socket *socket, const void *address, socklen_t size);

// As os_wait, until a datagram comes to the waker. Only one thread may be in it.
void platform_wait(struct os_socket *const sockets[], size_t count, uint64_t deadline);
