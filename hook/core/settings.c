#include "settings.h"

#include "log.h"

#include <string.h>

enum {
    DEFAULT_PORT = 41300,
    DEFAULT_ADDRESS_TIMEOUT_MS = 5000,
    // A relay takes a Hello of 4 KiB, and closes the connection on a longer one without saying why.
    MAX_HELLO_TEXT = 4096 - 16,
};

// Reads a decimal number of at most max, and returns what follows it, or NULL.
static const char *parse_number(const char *text, uint32_t max, uint32_t *number) {
    const char *at = text;
    for (*number = 0; *at >= '0' && *at <= '9'; at++) {
        *number = *number * 10 + (uint32_t)(*at - '0');
        if (*number > max)
            return NULL;
    }
    return at == text ? NULL : at;
}

static bool parse_address(const char *text, uint32_t *address) {
    for (int i = 0; i < 4; i++) {
        uint32_t byte;
        text = parse_number(text, 255, &byte);
        if (!text || *text++ != (i < 3 ? '.' : '\0'))
            return false;
        *address = *address << 8 | byte;
    }
    return true;
}

// Takes HOST, HOST:PORT, an IPv6 address, or [IPV6]:PORT.
static bool parse_server(const char *text, struct settings *settings) {
    const char *end, *rest;
    if (*text == '[') {
        end = strchr(++text, ']');
        if (!end)
            return false;
        rest = end + 1;
    } else {
        end = strchr(text, ':');
        if (!end || end != strrchr(text, ':'))
            end = text + strlen(text);
        rest = end;
    }
    uint32_t port = DEFAULT_PORT;
    if (*rest == ':')
        rest = parse_number(rest + 1, UINT16_MAX, &port);
    size_t length = (size_t)(end - text);
    if (!rest || *rest || !port || !length || length >= sizeof settings->host)
        return false;
    memcpy(settings->host, text, length);
    settings->port = (uint16_t)port;
    return true;
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

bool settings_read(struct settings *settings, const char *(*lookup)(const char *name)) {
    *settings = (struct settings){
        .network = or_empty(lookup("LANYARD_NETWORK")),
        .ticket = or_empty(lookup("LANYARD_TICKET")),
        .player = or_empty(lookup("LANYARD_NAME")),
        .address_timeout_ms = DEFAULT_ADDRESS_TIMEOUT_MS,
    };
    const char *server = or_empty(lookup("LANYARD_SERVER")), *address = or_empty(lookup("LANYARD_ADDRESS"));
    if (!parse_server(server, settings))
        log_line("the server '%s' is not HOST or HOST:PORT", server);
    else if (*address && !parse_address(address, &settings->address))
        log_line("the address '%s' is not an IPv4 address", address);
    else if (strlen(settings->network) + strlen(settings->ticket) + strlen(settings->player) > MAX_HELLO_TEXT)
        log_line("the network, ticket and name are together longer than %d bytes", MAX_HELLO_TEXT);
    else
        return true;
    return false;
}
