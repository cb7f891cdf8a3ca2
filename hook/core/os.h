// All that the core needs of an operating system. Each platform defines these functions, and so do the tests.
#pragma once

#include "bytes.h"
#include "endpoint.h"

// One lock guards all of the core, in all of the game's processes. The functions that block release it meanwhile.
void os_lock(void);
void os_unlock(void);
void os_await(uint64_t deadline); // blocks until os_notify, or the deadline
void os_notify(void);             // releases every thread in os_await

// Milliseconds on a steady clock, which starts at the calendar's time so that machines agree on flight.c's periods.
// Call it under the lock.
uint64_t os_now(void);

// Starts a thread of the hook's own, whose calls are not hooked.
bool os_spawn(void (*run)(void *context), void *context);

void os_log(const char *line); // with or without the lock
const char *os_error(void);    // why the last socket call failed

// Fills a buffer with bytes that are fit for keys. Only the owner's thread calls this.
bool os_random(uint8_t *buffer, size_t size);

// Whether the system trusts a server's certificates, in DER and with its own first, for a name or an IP address. This
// may block for seconds: call it on a thread of its own, without the lock.
enum os_verdict { OS_TRUSTED, OS_UNKNOWN_AUTHORITY, OS_WRONG_NAME, OS_OUT_OF_DATE, OS_UNFIT, OS_NO_AUTHORITIES };
enum os_verdict os_judge(const struct bytes chain[], size_t count, const char *host);

// The most sockets that the core waits for at once.
enum { OS_MAX_SOCKETS = 2048 };

// How many the hook may open without crowding the game out.
size_t os_socket_allowance(void);

// A non-blocking socket of the hook's own. A zeroed one is closed.
struct os_socket {
    uintptr_t handle;
    bool open;
    bool wants_read, wants_write; // set for os_wait
    bool readable, writable;      // set by os_wait; a failure counts as whatever was wanted
};

// Blocks until a socket is ready, os_wake is called in any process, or the deadline. Other threads may close sockets
// meanwhile.
void os_wait(struct os_socket *const sockets[], size_t count, uint64_t deadline);
void os_wake(void);

// One of the server's addresses, IPv4 or IPv6, in the platform's form.
struct os_address {
    uint64_t opaque[4];
};

size_t os_resolve(const char *host, struct os_address addresses[], size_t capacity); // blocks
bool os_dial(struct os_socket *socket, enum transport transport, const struct os_address *address, uint16_t port);

// Opens a socket at *local, and fills in a free port for 0. Where the system cannot use that loopback
// alias, it gives 127.0.0.1 instead.
bool os_open(struct os_socket *socket, enum transport transport, struct endpoint *local);
bool os_listen(struct os_socket *socket);
bool os_accept(struct os_socket *listener, struct os_socket *accepted, struct endpoint *from);
bool os_connect(struct os_socket *socket, struct endpoint to);
bool os_is_connected(struct os_socket *socket); // once a connecting socket is writable

// These return a number of bytes, or one of the following. The endpoint is NULL for a connected socket.
enum { OS_WOULD_BLOCK = -1, OS_FAILED = -2 };
int os_send(struct os_socket *socket, struct bytes data, const struct endpoint *to);
int os_receive(struct os_socket *socket, uint8_t *buffer, size_t capacity, struct endpoint *from);

void os_shutdown(struct os_socket *socket); // for sending
void os_close(struct os_socket *socket);    // leaves os_error as it was

// Says whether the other end is to see an error when the socket is closed, be that by the end of the process.
void os_reset_on_close(struct os_socket *socket, bool resets);

// Whether a living process, other than this one, has that place in the tree.
bool os_place_is_taken(uint32_t place);

// A number that is the same for all handles of one of the game's sockets, as far as the system can tell.
uint64_t os_identify(uintptr_t handle);

// These two take a socket of the game's. The first fails unless it carries UDP or TCP over IPv4, and gives port 0
// for one that is not bound yet.
bool os_describe(uintptr_t handle, enum transport *transport, struct endpoint *local);
bool os_bind(uintptr_t handle, struct endpoint local);

// Whether a socket of the game's may send to 255.255.255.255, or to its subnet's broadcast address, or share its port.
enum os_permission { OS_BROADCASTING, OS_SUBNET_BROADCASTING, OS_SHARING };
bool os_permits(uintptr_t handle, enum os_permission permission);

// Whether a new socket could be bound there, with SO_REUSEADDR or without.
bool os_can_bind(enum transport transport, struct endpoint local, bool sharing);

// Tells the machine's other hooked processes that this one has a port. It fails if one of them has said so first.
// Otherwise *claim, unless it is 0, must be released.
bool os_claim_port(enum transport transport, uint16_t port, uintptr_t *claim);
void os_release_port(uintptr_t claim);
