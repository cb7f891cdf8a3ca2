#pragma once

#include "gauge.h"

#ifndef _WIN32
typedef int SOCKET;
#endif

enum { DATAGRAM_BYTES = 128 };
extern SOCKET s;
extern char datagram[DATAGRAM_BYTES];
extern struct sockaddr_in peer;

void receive(void); // a datagram, and who sent it

// Each system provides these. A style receives one datagram, and the list ends with a zeroed one.
void start_system(void);
extern const struct style {
    const char *name;
    void (*wait_and_receive)(void);
} styles[];
