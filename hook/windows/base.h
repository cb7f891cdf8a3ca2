// What the hook and the client library share on Windows: os_clock.c, os_sockets.c and os_trust.c.
#pragma once

#define WIN32_LEAN_AND_MEAN // which nearly halves the time that each file takes to compile
#include <winsock2.h>
#include <ws2tcpip.h>
#include <windows.h>

#include "../glue/own_sockets.h"

// These take the loader lock, so the hook's must not be held.
bool os_start_winsock(void);
void os_start_random(void);

void set_own_option(SOCKET handle, int level, int name, int value);
bool adopt_own(struct os_socket *socket, SOCKET handle, enum transport transport);

// Runs a statement without disturbing what GetLastError and WSAGetLastError tell the game.
#define KEEPING_ERROR(statement)                                                                                       \
    do {                                                                                                               \
        DWORD kept_error = GetLastError();                                                                             \
        statement;                                                                                                     \
        SetLastError(kept_error);                                                                                      \
    } while (0)
