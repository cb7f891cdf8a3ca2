#include "settings.h"

#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_PORT = 41300,
    DEFAULT_ADDRESS_TIMEOUT_MS = 5000,
    MAX_ADDRESS_TIMEOUT_MS = 3600000, // a game that waits longer has hung
};

// Not the C library's, which follows the game's locale.
static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool settings_same_name(const char *name, const char *text, size_t length) {
    size_t same = 0;
    while (same < length && name[same] && lower(name[same]) == lower(text[same]))
        same++;
    return same == length && !name[same];
}

static bool same_word(const char *a, const char *b) {
    return settings_same_name(a, b, strlen(b));
}

static bool is_among(const char *word, const char *const words[]) {
    while (*words && !same_word(word, *words))
        words++;
    return *words != NULL;
}

static bool parse_on(const char *text, void *field) {
    bool on = is_among(text, (const char *const[]){"true", "yes", "y", "on", "1", NULL});
    if (!on && !is_among(text, (const char *const[]){"false", "no", "n", "off", "0", NULL}))
        return false;
    *(bool *)field = on;
    return true;
}

static bool parse_off(const char *text, void *field) {
    bool on;
    if (!parse_on(text, &on))
        return false;
    *(bool *)field = !on;
    return true;
}

static bool parse_level(const char *text, void *field) {
    static const char *const names[][4] = {{"Warning", "Warn", "Error"}, {"Info", "Information"}, {"Debug"}, {"Trace"}};
    for (enum log_level level = LOG_WARNING; level <= LOG_TRACE; level++) {
        if (is_among(text, names[level - LOG_WARNING])) {
            *(enum log_level *)field = level;
            return true;
        }
    }
    return false;
}

static bool parse_text(const char *text, void *field) {
    size_t length = strlen(text);
    if (length <= SETTINGS_HELLO_TEXT)
        memcpy(field, text, length + 1);
    return length <= SETTINGS_HELLO_TEXT;
}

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

static bool parse_port(const char *text, void *field) {
    uint32_t port;
    text = parse_number(text, UINT16_MAX, &port);
    if (!text || *text || !port)
        return false;
    *(uint16_t *)field = (uint16_t)port;
    return true;
}

static bool parse_ports(const char *text, void *field) {
    uint16_t ports[SETTINGS_HELPER_PORTS] = {0};
    size_t count = 0;
    for (text = same_word(text, "none") ? "" : text; *text; text += strspn(text, ", ")) {
        uint32_t port;
        text = parse_number(text, UINT16_MAX, &port);
        if (!text || !port || count == SETTINGS_HELPER_PORTS)
            return false;
        ports[count++] = (uint16_t)port;
    }
    memcpy(field, ports, sizeof ports);
    return true;
}

static bool parse_timeout(const char *text, void *field) {
    uint32_t ms;
    text = parse_number(text, MAX_ADDRESS_TIMEOUT_MS, &ms);
    if (!text || *text)
        return false;
    *(uint32_t *)field = ms;
    return true;
}

static bool parse_address(const char *text, void *field) {
    uint32_t address = 0;
    for (int i = 0; i < 4; i++) {
        uint32_t byte;
        text = parse_number(text, 255, &byte);
        if (!text || *text++ != (i < 3 ? '.' : '\0'))
            return false;
        address = address << 8 | byte;
    }
    *(uint32_t *)field = address;
    return true;
}

// Takes HOST, HOST:PORT, an IPv6 address, or [IPV6]:PORT.
static bool parse_server(const char *text, void *field) {
    struct settings *settings = field;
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
    uint16_t port = 0;
    size_t length = (size_t)(end - text);
    if (*rest && (*rest != ':' || !parse_port(rest + 1, &port)))
        return false;
    if (!length || length >= sizeof settings->host || strchr(text, ' ') || strchr(text, '/'))
        return false;
    settings->host[length] = '\0';
    memcpy(settings->host, text, length);
    settings->port = port;
    return true;
}

// A fingerprint outweighs it.
static bool parse_encrypt(const char *text, void *field) {
    struct settings *settings = field;
    bool is_switch = parse_on(text, &settings->encrypt);
    settings->encrypt |= settings->is_pinned;
    return is_switch;
}

// An empty one drops the fingerprint, and leaves encryption on.
static bool parse_fingerprint(const char *text, void *field) {
    static const char spaces[] = " \t\r\n", prefix[] = "sha256:";
    struct settings *settings = field;
    if (!*text) {
        settings->is_pinned = false;
        return true;
    }
    text += strspn(text, spaces);
    if (!settings_same_name(prefix, text, strlen(prefix)))
        return false;
    text += strlen(prefix);
    uint8_t fingerprint[TLS_FINGERPRINT_BYTES];
    for (size_t i = 0; i < sizeof fingerprint; i++, text += 2)
        if (!bytes_from_hex(text, &fingerprint[i]))
            return false;
    if (text[strspn(text, spaces)])
        return false;
    memcpy(settings->fingerprint, fingerprint, sizeof fingerprint);
    settings->encrypt = settings->is_pinned = true;
    return true;
}

struct option_type {
    bool (*parse)(const char *text, void *field); // leaves the field alone if it fails
    const char *wanted;
};

static const struct option_type on_type = {parse_on, "true or false"};
static const struct option_type off_type = {parse_off, "true or false"};
static const struct option_type level_type = {parse_level, "Warning, Info, Debug or Trace"};
static const struct option_type text_type = {parse_text, "at most 4080 bytes long"};
static const struct option_type port_type = {parse_port, "a number from 1 to 65535"};
static const struct option_type ports_type = {parse_ports, "a list of up to 16 port numbers, or none"};
static const struct option_type timeout_type = {parse_timeout, "a number of milliseconds, from 0 to 3600000"};
static const struct option_type address_type = {parse_address, "an IPv4 address"};
static const struct option_type server_type = {parse_server, "HOST or HOST:PORT"};
static const struct option_type encrypt_type = {parse_encrypt, "true or false"};
static const struct option_type fingerprint_type = {parse_fingerprint, "sha256: and 64 hex digits, with no space"};

#define FIELD(name) offsetof(struct settings, name)

// Players' files hold these names, so none may change. A type that sets several fields takes them all, at 0.
static const struct option options[] = {
    {"NetworkRelay", "Enabled", "LANYARD_ENABLED", &on_type, FIELD(enabled)},
    {"NetworkRelay", "Server", "LANYARD_SERVER", &server_type, 0},
    {"NetworkRelay", "Port", "LANYARD_PORT", &port_type, FIELD(default_port)},
    {"NetworkRelay", "Network", "LANYARD_NETWORK", &text_type, FIELD(network)},
    {"NetworkRelay", "Ticket", "LANYARD_TICKET", &text_type, FIELD(ticket)},
    {"NetworkRelay", "Fingerprint", "LANYARD_FINGERPRINT", &fingerprint_type, 0},
    {"NetworkRelay", "Encrypt", "LANYARD_ENCRYPT", &encrypt_type, 0},
    {"NetworkRelay", "Address", "LANYARD_ADDRESS", &address_type, FIELD(address)},
    {"NetworkRelay", "UDP", "LANYARD_UDP", &off_type, FIELD(no_udp)},
    {"NetworkRelay", "TCP", "LANYARD_TCP", &off_type, FIELD(no_tcp)},
    {"NetworkRelay", "IPX", "LANYARD_IPX", &off_type, FIELD(no_ipx)},
    {"NetworkRelay", "LoopbackBroadcasts", "LANYARD_LOOPBACK_BROADCASTS", &off_type, FIELD(no_loopback_broadcasts)},
    {"NetworkRelay", "LanOnly", "LANYARD_LAN_ONLY", &on_type, FIELD(lan_only)},
    {"NetworkRelay", "AddressTimeout", "LANYARD_ADDRESS_TIMEOUT", &timeout_type, FIELD(address_timeout_ms)},
    {"NetworkRelay", "HelperPorts", "LANYARD_HELPER_PORTS", &ports_type, FIELD(helper_ports)},
    {"Player", "Username", "LANYARD_NAME", &text_type, FIELD(player)},
    {"Logging", "Relay", "LANYARD_LOG_RELAY", &on_type, FIELD(log_to_file)},
    {"Logging", "Level", "LANYARD_LOG_LEVEL", &level_type, FIELD(log_level)},
    {0},
};

struct settings settings_default(void) {
    return (struct settings){.default_port = DEFAULT_PORT, .address_timeout_ms = DEFAULT_ADDRESS_TIMEOUT_MS};
}

uint16_t settings_port(const struct settings *settings) {
    return settings->port ? settings->port : settings->default_port;
}

bool settings_is_helper_port(const struct settings *settings, uint16_t port) {
    for (size_t i = 0; port && i < SETTINGS_HELPER_PORTS; i++)
        if (settings->helper_ports[i] == port)
            return true;
    return false;
}

bool settings_protects(const struct option *option) {
    return option->type == &fingerprint_type || option->type == &encrypt_type;
}

bool settings_takes_list(const struct option *option) {
    return option->type == &ports_type;
}

const char *settings_section(const char *name) {
    const struct option *option = options;
    while (option->section && !same_word(option->section, name))
        option++;
    return option->section;
}

const struct option *settings_option(const char *section, const char *key) {
    for (const struct option *option = options; option->key; option++)
        if (same_word(option->section, section) && same_word(option->key, key))
            return option;
    return NULL;
}

const char *settings_set(struct settings *settings, const struct option *option, const char *value) {
    bool is_good = value && option->type->parse(value, (char *)settings + option->offset);
    if (option->type == &fingerprint_type)
        settings->has_bad_fingerprint = !is_good;
    else if (option->type == &encrypt_type)
        settings->may_want_encryption = !is_good;
    return is_good ? NULL : option->type->wanted;
}

void settings_override(struct settings *settings, const char *(*lookup)(const char *variable)) {
    const char *server = lookup("LANYARD_SERVER");
    if (server && *server) // a launch that names a server means to use it, unless it says otherwise
        settings->enabled = true;
    for (const struct option *option = options; option->key; option++) {
        const char *value = lookup(option->variable);
        const char *wanted = value && *value ? settings_set(settings, option, value) : NULL;
        if (wanted)
            log_event(LOG_WARNING, "CONFIG", "", "%s must be %s", option->variable, wanted);
    }
}

bool settings_assign(struct settings *settings, const char *assignment, char *mistake, size_t capacity) {
    const char *equals = strchr(assignment, '='), *dot = strchr(assignment, '.');
    bool is_whole = equals && dot && dot < equals;
    for (const struct option *option = options; is_whole && option->key; option++) {
        if (settings_same_name(option->section, assignment, (size_t)(dot - assignment)) &&
            settings_same_name(option->key, dot + 1, (size_t)(equals - dot - 1))) {
            const char *wanted = settings_set(settings, option, equals + 1);
            if (wanted)
                snprintf(mistake, capacity, "%s.%s must be %s", option->section, option->key, wanted);
            return !wanted;
        }
    }
    if (is_whole)
        snprintf(mistake, capacity, "there is no option '%.*s'", (int)(equals - assignment), assignment);
    else
        snprintf(mistake, capacity, "an option must be given as Section.Key=value");
    return false;
}

const char *settings_obstacle(const struct settings *settings) {
    if (!*settings->host)
        return "no server is given: set NetworkRelay.Server";
    if (settings->has_bad_fingerprint)
        return "no network is joined, since NetworkRelay.Fingerprint is malformed";
    if (settings->may_want_encryption && !settings->encrypt)
        return "no network is joined, since a mistake may hide a wish for encryption: mend it, or set "
               "NetworkRelay.Encrypt";
    if (strlen(settings->network) + strlen(settings->ticket) + strlen(settings->player) > SETTINGS_HELLO_TEXT)
        return "the network, ticket and name are together longer than 4080 bytes";
    return NULL;
}

bool settings_are_usable(const struct settings *settings) {
    const char *obstacle = settings->enabled ? settings_obstacle(settings) : NULL;
    if (obstacle)
        log_event(LOG_WARNING, "CONFIG", "", "%s", obstacle);
    return settings->enabled && !obstacle;
}
