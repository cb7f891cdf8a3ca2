// The relay's end of one TLS connection at a time.
#pragma once

#include "../core/bytes.h"

// Of its key, as openssl computes it.
#define RELAY_FINGERPRINT "875b967e91fd37c53d763fac3373b63fae1368c2871516716e8a690404d7eddd"

void fake_tls_start(void);

// These append to output what the relay writes to its socket.
void fake_tls_receive(struct bytes input, struct queue *plain, struct queue *output);
void fake_tls_send(struct bytes plain, struct queue *output);
void fake_tls_close(struct queue *output);

// The ALPN name and the server's name that the client has sent, or "".
const char *fake_tls_protocol(void);
const char *fake_tls_name(void);
