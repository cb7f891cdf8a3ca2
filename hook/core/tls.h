// A TLS client that turns bytes into other bytes, and has no socket. Call everything here under the lock.
#pragma once

#include "bytes.h"

enum { TLS_FINGERPRINT_BYTES = 32 };

enum tls_state {
    TLS_HANDSHAKING,
    TLS_OPEN,
    TLS_BROKEN,  // another connection may fare better
    TLS_REFUSED, // the server is not the one that was asked for, or offers no encryption: the player must act
};

struct tls;

// The server must have the key with this fingerprint, or for NULL a certificate for the host that the system trusts.
// The first bytes for the socket are ready at once. This returns NULL only if memory has run out.
struct tls *tls_start(const char *host, const uint8_t fingerprint[TLS_FINGERPRINT_BYTES]);
void tls_free(struct tls *tls); // takes NULL too

// Look at this in every turn of a handshake, whether or not bytes have come. The system may take seconds to judge a
// certificate, so it is asked on another thread, which then calls os_wake.
enum tls_state tls_state(const struct tls *tls);

// For the last two states: a cause such as "it closed the connection", which fits in a status with room to spare.
const char *tls_failure(const struct tls *tls);

// Takes bytes from the socket, and appends to plain what they hold. What came before a failure is still appended.
void tls_receive(struct tls *tls, struct bytes input, struct queue *plain);

// Says that the server has closed the connection, so that the failure can name the likely reason.
void tls_receive_end(struct tls *tls);

// Takes all of these bytes if the state is TLS_OPEN, and none otherwise.
void tls_send(struct tls *tls, struct bytes plain);

// What waits for the socket, in any state. Pop what has been written.
struct queue *tls_output(struct tls *tls);
