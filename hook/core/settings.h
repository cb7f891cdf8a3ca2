// What the player has asked for. Settings hold no pointers, so one set replaces another by assignment.
#pragma once

#include "log.h"
#include "tls.h"

#include <stddef.h>

// A relay takes a Hello of 4 KiB, and closes the connection on a longer one without saying why.
enum { SETTINGS_HELLO_TEXT = 4096 - 16 };

enum { SETTINGS_HELPER_PORTS = 16 };

struct settings {
    char host[256];
    uint16_t port; // that the server's name came with, or 0; see settings_port
    char network[SETTINGS_HELLO_TEXT + 1], ticket[SETTINGS_HELLO_TEXT + 1], player[SETTINGS_HELLO_TEXT + 1]; // UTF-8
    uint32_t address; // to ask for, or 0
    uint32_t address_timeout_ms;
    uint16_t default_port;
    uint16_t helper_ports[SETTINGS_HELPER_PORTS]; // that peers may reach although the game did not bind them; 0 is none
    bool no_udp, no_tcp, no_ipx, no_loopback_broadcasts; // the options that are on unless turned off
    bool enabled, lan_only, log_to_file;
    enum log_level log_level;
    bool encrypt, is_pinned; // the first is true whenever the second is
    uint8_t fingerprint[TLS_FINGERPRINT_BYTES];
    // A mistake in any other option is passed over, but these would have the ticket shown to anybody.
    bool has_bad_fingerprint, may_want_encryption;
};

// One setting, as Config.yml and the environment name it.
struct option {
    const char *section, *key, *variable;
    const struct option_type *type;
    size_t offset;
};

struct settings settings_default(void);
uint16_t settings_port(const struct settings *settings);
bool settings_is_helper_port(const struct settings *settings, uint16_t port);

// These ignore letter case. The first gives the section's usual spelling. Both give NULL for an unknown name.
const char *settings_section(const char *name);
const struct option *settings_option(const char *section, const char *key);

// Whether the option is about encryption.
bool settings_protects(const struct option *option);

// Whether the value is a list, with commas or spaces between its items.
bool settings_takes_list(const struct option *option);

// Returns NULL, or else leaves the option alone and returns what the value must be. NULL is a value that none takes.
const char *settings_set(struct settings *settings, const struct option *option, const char *value);

// Sets each option whose variable is not empty, and logs mistakes. What lookup returns must last until its next call.
void settings_override(struct settings *settings, const char *(*lookup)(const char *variable));

// Takes "Section.Key=value". If that fails, nothing has changed, and the mistake is named without the value.
bool settings_assign(struct settings *settings, const char *assignment, char *mistake, size_t capacity);

// Why no network can be joined with these settings, or NULL.
const char *settings_obstacle(const struct settings *settings);

// Whether there is a network to join. If one is wanted but cannot be joined, the reason is logged.
bool settings_are_usable(const struct settings *settings);

// Whether two names are the same but for letter case, taking only so much of the second.
bool settings_same_name(const char *name, const char *text, size_t length);
