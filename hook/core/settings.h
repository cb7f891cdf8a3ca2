// What the player has asked for.
#pragma once

#include "endpoint.h"

struct settings {
    char host[256];
    uint16_t port;
    const char *network, *ticket, *player; // UTF-8
    uint32_t address;                      // to ask for, or 0
    uint32_t address_timeout_ms;
    bool no_udp, no_tcp, no_ipx, no_loopback_broadcasts; // the options that are on unless turned off
};

// Reads the LANYARD_* variables through lookup, which returns NULL or a string that lasts. A mistake is logged.
bool settings_read(struct settings *settings, const char *(*lookup)(const char *name));
