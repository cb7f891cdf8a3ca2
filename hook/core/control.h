// The hook's end of the control channel, which docs/control.md describes: lines of words over a loopback connection to
// the launcher. This file keeps the connection and the format, and steering.c answers the requests.
#pragma once

#include "status.h"
#include "watch.h"

enum {
    CONTROL_SECRET_BYTES = 65, // with the terminator
    CONTROL_WORDS = 32,        // in a request: twice the options that there are
};

// Where the launcher listens. Whichever process owns the link calls it.
struct launcher {
    uint32_t serial; // which rises when another takes charge, and is 0 if there is none
    uint16_t port;
    char hook_secret[CONTROL_SECRET_BYTES], secret[CONTROL_SECRET_BYTES];
};

struct control {
    enum { CONTROL_IDLE, CONTROL_DIALING, CONTROL_GREETING, CONTROL_OPEN, CONTROL_ENDING } state;
    struct launcher *launcher;
    uint32_t called; // the serial of the last one
    struct os_socket socket;
    struct queue input, output;
    bool is_broken;
    struct lanyard_status seen;
};

// Puts the launcher that the text of LANYARD_LAUNCHER names in place of any other.
void control_appoint(struct launcher *launcher, const char *address);

// Calls a launcher that is new to this process.
void control_call(struct control *control);

// Adds a line to the log. If the launcher is far behind, it is dropped.
void control_log(struct control *control, const char *line);

// A line is put together word by word. Each format starts with the space before its word, if there is to be one.
__attribute__((format(LOG_FORMAT, 2, 3))) void control_print(struct control *control, const char *format, ...);
void control_print_text(struct control *control, const char *prefix, const char *text);
void control_print_peer(struct control *control, const char *prefix, const struct lanyard_peer *peer);
void control_print_events(struct control *control, const struct lanyard_status *status); // as whole lines

// Tells the launcher how the status has changed, and sends what waits. With `ending`, it then says goodbye.
void control_watch(struct control *control, struct watch *watch, const struct lanyard_status *status, bool ending);
void control_serve(struct control *control);

// Takes the next request's words, which end with NULL and last until control_serve. This fails if there is none.
bool control_next_request(struct control *control, const char *words[CONTROL_WORDS + 1]);
