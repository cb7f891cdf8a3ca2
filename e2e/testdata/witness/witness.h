// The witness reads one command a line, and answers each with one line that tells what it saw of the network. It leaves
// out what differs between two real LANs, such as handles, indices and times.
#pragma once

#include <winsock2.h>
#include <ws2tcpip.h>
#include <windows.h>

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct command {
    const char *name;
    void (*run)(const char *argument);
};

// Each ends with a zeroed entry.
extern const struct command socket_commands[], name_commands[], adapter_commands[], ping_commands[];

// Receives the messages of the asynchronous calls.
extern HWND window;

// Reads ADDRESS or ADDRESS:PORT.
struct sockaddr_in parse_address(const char *text);

static inline const char *dotted(DWORD address) {
    return inet_ntoa((IN_ADDR){.s_addr = address});
}
