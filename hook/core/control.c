#include "control.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_SECRET_LENGTH = 16,
    MAX_LINE_BYTES = 64 * 1024,     // room for every option, with each byte escaped
    LOG_BACKLOG_BYTES = 256 * 1024, // some thousands of lines
    MAX_UNSENT_BYTES = 4 << 20,     // past this, the launcher has stopped reading
};

static void hang_up(struct control *control) {
    os_close(&control->socket);
    queue_clear(&control->input);
    queue_clear(&control->output);
    memset(&control->seen, 0, sizeof control->seen);
    control->state = CONTROL_IDLE;
    control->is_broken = false;
}

static bool take_secret(const char **text, char secret[CONTROL_SECRET_BYTES]) {
    if (**text != ':')
        return false;
    size_t length = strcspn(++*text, ": %\r\n");
    snprintf(secret, CONTROL_SECRET_BYTES, "%.*s", (int)length, *text);
    *text += length;
    return length >= MIN_SECRET_LENGTH && length < CONTROL_SECRET_BYTES;
}

void control_appoint(struct launcher *launcher, const char *address) {
    char *after_port;
    unsigned long port = strtoul(address, &after_port, 10);
    const char *rest = after_port;
    struct launcher next = {launcher->serial + 1, .port = (uint16_t)port};
    if (!port || port > UINT16_MAX || !take_secret(&rest, next.hook_secret) || !take_secret(&rest, next.secret) ||
        *rest)
        log_event(LOG_WARNING, "CONFIG", "", "LANYARD_LAUNCHER must be PORT:SECRET:SECRET, with 16 to 64 letters each");
    else
        *launcher = next;
    os_wake();
}

void control_call(struct control *control) {
    if (control->called != control->launcher->serial) {
        if (control->state == CONTROL_OPEN)
            os_send(&control->socket, bytes_of("\nreplaced\n"), NULL); // the first line may have been cut short
        hang_up(control);
        control->called = control->launcher->serial;
        control->state = CONTROL_DIALING;
        control->is_broken =
            !os_open(&control->socket, TRANSPORT_TCP, &(struct endpoint){ADDRESS_LOCALHOST, 0}) ||
            !os_connect(&control->socket, (struct endpoint){ADDRESS_LOCALHOST, control->launcher->port});
    }
}

static void put(struct control *control, struct bytes bytes) {
    control->is_broken |= control->output.size > MAX_UNSENT_BYTES || !queue_push(&control->output, bytes);
}

void control_print(struct control *control, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    put(control, bytes_of(text));
}

void control_print_text(struct control *control, const char *prefix, const char *text) {
    put(control, bytes_of(prefix));
    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        if (*at <= ' ' || *at == '%')
            control_print(control, "%%%02X", *at);
        else
            put(control, (struct bytes){at, 1});
    }
}

void control_print_peer(struct control *control, const char *prefix, const struct lanyard_peer *peer) {
    control_print(control, "%s%u," ADDRESS_FORMAT, prefix, peer->id, ADDRESS_BYTES(peer->address));
    control_print_text(control, ",", peer->name);
}

void control_log(struct control *control, const char *line) {
    if (control->state == CONTROL_ENDING || control->output.size > LOG_BACKLOG_BYTES)
        return;
    control_print_text(control, "log ", line);
    control_print(control, "\n");
}

void control_print_events(struct control *control, const struct lanyard_status *status) {
    struct lanyard_peer peer;
    for (enum lanyard_event event; (event = status_step(&control->seen, status, &peer));) {
        if (event == LANYARD_STATE_CHANGED) {
            control_print(control, "state %s " ADDRESS_FORMAT, status_state_name(status->state),
                          ADDRESS_BYTES(status->address));
            control_print_text(control, " ", status->error);
        } else {
            control_print_peer(control, event == LANYARD_PEER_JOINED ? "joined " : "left ", &peer);
        }
        control_print(control, "\n");
    }
}

static void flush(struct control *control) {
    int sent = control->output.size ? os_send(&control->socket, queue_peek(&control->output), NULL) : 0;
    if (sent > 0)
        queue_pop(&control->output, (size_t)sent);
    control->is_broken |= sent == OS_FAILED;
}

void control_watch(struct control *control, struct watch *watch, const struct lanyard_status *status, bool ending) {
    if (control->state == CONTROL_OPEN) {
        control_print_events(control, status);
        flush(control);
        // The launcher closes first, since an exit would reset the connection and lose what it has not read.
        if (ending && !control->output.size) {
            os_shutdown(&control->socket);
            control->state = CONTROL_ENDING;
        }
    }
    if (control->is_broken)
        hang_up(control);
    bool dialing = control->state == CONTROL_DIALING;
    watch_socket(watch, &control->socket, !dialing,
                 dialing || (control->state == CONTROL_OPEN && control->output.size));
}

static bool greet(struct control *control) {
    char line[sizeof "hello \n" + CONTROL_SECRET_BYTES];
    int size = snprintf(line, sizeof line, "hello %s\n", control->launcher->hook_secret);
    control->state = CONTROL_GREETING;
    return os_is_connected(&control->socket) && os_send(&control->socket, bytes_of(line), NULL) == size;
}

static bool receive(struct control *control) {
    uint8_t buffer[4096];
    int size = os_receive(&control->socket, buffer, sizeof buffer, NULL);
    if (size <= 0)
        return size == OS_WOULD_BLOCK;
    return control->input.size < MAX_LINE_BYTES && queue_push(&control->input, (struct bytes){buffer, (size_t)size});
}

void control_serve(struct control *control) {
    if (control->state == CONTROL_DIALING && control->socket.writable)
        control->is_broken = !greet(control);
    else if (control->socket.readable)
        control->is_broken |= !receive(control);
}

// Works in place. This fails on an escape that is cut off or stands for a zero.
static bool unescape(char *word) {
    char *to = word;
    for (; *word; word++, to++) {
        *to = *word;
        if (*word == '%') {
            if (!bytes_from_hex(word + 1, (uint8_t *)to) || !*to)
                return false;
            word += 2;
        }
    }
    *to = '\0';
    return true;
}

static bool split(char *line, const char *words[CONTROL_WORDS + 1]) {
    size_t count = 0;
    while (line && count < CONTROL_WORDS) {
        char *word = line;
        line = strchr(line, ' ');
        if (line)
            *line++ = '\0';
        if (!unescape(word))
            return false;
        words[count++] = word;
    }
    words[count] = NULL;
    return !line;
}

static char *next_line(struct control *control) {
    char *line = (char *)queue_peek(&control->input).data;
    char *end = control->input.size ? memchr(line, '\n', control->input.size) : NULL;
    if (!end)
        return NULL;
    queue_pop(&control->input, (size_t)(end + 1 - line));
    *(end > line && end[-1] == '\r' ? end - 1 : end) = '\0';
    return line;
}

bool control_next_request(struct control *control, const char *words[CONTROL_WORDS + 1]) {
    for (char *line; !control->is_broken && control->state != CONTROL_ENDING && (line = next_line(control));) {
        bool is_whole = split(line, words);
        if (control->state == CONTROL_GREETING) {
            // Whoever is there gets one guess, so the time that this takes gives nothing away.
            control->is_broken = !is_whole || strcmp(words[0], "hello") != 0 || !words[1] ||
                                 strcmp(words[1], control->launcher->secret) != 0;
            if (!control->is_broken)
                control->state = CONTROL_OPEN;
        } else if (is_whole) {
            return true;
        } else {
            control_print_text(control, "error ", "the request has too many words, or a bad escape");
            control_print(control, "\n");
        }
    }
    return false;
}
