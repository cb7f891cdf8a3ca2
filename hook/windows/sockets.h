// What the hooks of socket calls share.
#pragma once

#include "hook.h"

#include <mswsock.h>
#include <wsipx.h>

// addresses.c: an IPv4 endpoint comes as a sockaddr_in or, on a dual-stack socket, mapped into a sockaddr_in6.
union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

// This fails for any other address. IPv6's wildcard counts as IPv4's.
bool address_read(const struct sockaddr *address, int size, struct endpoint *endpoint);

// Returns the size of the result.
int address_make(union address *address, int family, struct endpoint endpoint);

// Changes an address that address_read has accepted.
void address_replace(struct sockaddr *address, struct endpoint endpoint);

// Where a call of the game's is aimed.
struct target {
    enum route route; // if that is ROUTE_FAILED, the last error says why
    const struct sockaddr *address;
    int size;
    union address storage;
};

typedef enum route router(struct member *member, uintptr_t handle, struct endpoint *address);

// Asks route about the game's address, and fills in what the real call must be given. Returns whether to make it.
bool aim(struct target *target, router *route, SOCKET s, const struct sockaddr *address, int size);

// Doing this twice is harmless, which matters because one of the system's receive calls may be built on another.
void show_sender(struct sockaddr *from, const int *size);

// A datagram that was too long for the buffer is an error, but has a sender all the same.
static inline bool received(int result) {
    return result != SOCKET_ERROR || WSAGetLastError() == WSAEMSGSIZE;
}

// receives.c
extern const struct hook receive_hooks[];
int receive_message(LPFN_WSARECVMSG real, SOCKET s, WSAMSG *message, DWORD *size, WSAOVERLAPPED *overlapped,
                    LPWSAOVERLAPPED_COMPLETION_ROUTINE routine);
void forget_receives(SOCKET s);

// ipx.c: each but the first is for IPX sockets only, and sets the last error when it fails.
extern const struct hook ipx_hooks[], startup_hooks[];
bool is_ipx(SOCKET s);
int bind_ipx(SOCKET s, const struct sockaddr *address, int size);
bool aim_ipx(struct target *target, bool connects, SOCKET s); // the target starts as the game's address
int name_ipx(SOCKET s, bool of_peer, struct sockaddr *address, int *size);
int set_ipx_option(SOCKET s, int name, const char *value, int size);
void show_ipx_sender(SOCKET s, const struct sockaddr_in *real, struct sockaddr *from, int *size);

// extensions.c
extern const struct hook extension_hooks[];

// For what Windows XP lacks. Only a constructor finds the real function, since it runs before the exports are patched.
#define LOOK_UP(pointer, module, name)                                                                                 \
    ((pointer) = (__typeof__(pointer))(void (*)(void))GetProcAddress(GetModuleHandleW(module), name))
