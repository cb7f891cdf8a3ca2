// What the probe's families of commands share.
#pragma once

#include <winsock2.h>
#include <ws2tcpip.h>
#include <windows.h>
#include <wsipx.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Written A.B.C.D:PORT, or with `mapped/` before that for a dual-stack socket, or ipx/NETWORK.NODE:SOCKET.
union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    SOCKADDR_IPX ipx;
};

// The present line's arguments.
extern SOCKET s;
extern char word[256];
extern union address target;
extern int target_size;

// Room for a call's results.
extern char data[65536];
extern union address address;
extern int address_size;

BOOL succeeded(int result);
void report(int result);
void report_address(int result);
void print_address(const void *any);

struct command {
    const char *name;
    void (*run)(void);
};

#define COMMAND(name)                                                                                                  \
    { #name, do_##name }

#define LOOK_UP(type, dll, name) ((type)(void (*)(void))GetProcAddress(LoadLibraryA(dll), name))

// Each list ends with a zeroed entry.
extern const struct command overlapped_commands[], option_commands[];
