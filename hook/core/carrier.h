// The TCP socket of one connection to a relay, which carries frames, inside TLS if the settings ask for that.
#pragma once

#include "outbox.h"
#include "settings.h"
#include "status.h"
#include "watch.h"

struct carrier {
    const struct settings *settings;
    struct os_socket socket;
    bool is_connected;
    struct tls *tls;
    struct queue input;
    struct outbox outbox; // nothing leaves it before carrier_is_open
    bool is_paused;       // the socket is not being read

    char failure[LANYARD_TEXT_BYTES]; // the first cause for which it must be closed, or empty
    bool is_impostor;                 // that cause is the server's identity
};

void carrier_init(struct carrier *carrier, const struct settings *settings, struct drops *drops);
void carrier_dial(struct carrier *carrier, const struct os_address *address);
void carrier_fail(struct carrier *carrier, const char *cause);
void carrier_close(struct carrier *carrier);

// Whether frames can travel.
bool carrier_is_open(const struct carrier *carrier);

void carrier_put(struct carrier *carrier, const struct message *message, uint64_t now);
void carrier_flush(struct carrier *carrier, uint64_t now);
bool carrier_is_flushed(const struct carrier *carrier);

void carrier_watch(struct carrier *carrier, struct watch *watch);
void carrier_serve(struct carrier *carrier, uint8_t buffer[RECEIVE_BYTES]);

// Takes the next frame that has come, even one from before a failure. It lasts until carrier_serve or carrier_close.
bool carrier_next(struct carrier *carrier, struct message *message);
