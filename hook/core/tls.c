// mbedtls proves that the server holds the key of the certificate that it shows. Whether that is the right key is
// settled here, between the end of the handshake and the first plain byte.
#include "tls.h"

#include "log.h"
#include "os.h"

#include <mbedtls/sha256.h>
#include <mbedtls/ssl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHAIN = 10 }; // twice what any public authority needs

struct tls {
    enum tls_state state;
    char failure[200];

    char host[256];
    bool is_pinned;
    uint8_t fingerprint[TLS_FINGERPRINT_BYTES];
    bool is_being_judged; // another thread reads the host and the certificates
    bool is_abandoned;    // and frees all this when it has done

    bool has_heard;
    struct bytes input; // what tls_receive has yet to pass on
    struct queue output;
    mbedtls_ssl_config config;
    mbedtls_ssl_context ssl;
};

// The first failure is the cause of any others.
__attribute__((format(LOG_FORMAT, 3, 4))) static void fail(struct tls *tls, enum tls_state state, const char *format,
                                                           ...) {
    if (tls->state != TLS_HANDSHAKING && tls->state != TLS_OPEN)
        return;
    tls->state = state;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(tls->failure, sizeof tls->failure, format, arguments);
    va_end(arguments);
}

static void fail_by_alert(struct tls *tls, unsigned alert) {
    bool is_lasting =
        alert == MBEDTLS_SSL_ALERT_MSG_HANDSHAKE_FAILURE || alert == MBEDTLS_SSL_ALERT_MSG_PROTOCOL_VERSION ||
        alert == MBEDTLS_SSL_ALERT_MSG_UNRECOGNIZED_NAME || alert == MBEDTLS_SSL_ALERT_MSG_NO_APPLICATION_PROTOCOL;
    if (tls->state == TLS_HANDSHAKING && is_lasting)
        fail(tls, TLS_REFUSED,
             "it refuses this kind of encryption (TLS alert %u): check the Server and Fingerprint options", alert);
    else
        fail(tls, TLS_BROKEN, "it sent TLS alert %u", alert);
}

static void fail_by_error(struct tls *tls, int error) {
    if (error == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE)
        fail_by_alert(tls, tls->ssl.in_msg[1]);
    else if (error == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY)
        tls_receive_end(tls);
    else if (error == MBEDTLS_ERR_SSL_INVALID_MAC)
        fail(tls, TLS_BROKEN, "its bytes were altered on the way");
    else if (error == MBEDTLS_ERR_SSL_ALLOC_FAILED)
        fail(tls, TLS_BROKEN, "out of memory");
    else if (error == MBEDTLS_ERR_SSL_NO_RNG)
        fail(tls, TLS_BROKEN, "the system gives no random numbers");
    else
        fail(tls, TLS_BROKEN, "TLS failed with mbedtls's error -0x%04X", (unsigned)-error);
}

static void check_fingerprint(struct tls *tls) {
    const mbedtls_x509_buf *key = &mbedtls_ssl_get_peer_cert(&tls->ssl)->pk_raw;
    uint8_t shown[TLS_FINGERPRINT_BYTES] = {0};
    if (mbedtls_sha256_ret(key->p, key->len, shown, 0) == 0 && memcmp(shown, tls->fingerprint, sizeof shown) == 0) {
        tls->state = TLS_OPEN;
        return;
    }
    char digits[2 * sizeof shown + 1];
    for (size_t i = 0; i < sizeof shown; i++)
        snprintf(digits + 2 * i, 3, "%02x", shown[i]);
    fail(tls, TLS_REFUSED, "its fingerprint is sha256:%s, not the one given: ask its operator for the right one",
         digits);
}

static void judge(void *context) {
    static const char *const faults[] = {
        [OS_UNKNOWN_AUTHORITY] = "is not from an authority that this system trusts",
        [OS_WRONG_NAME] = "is not for the name or address in the Server option",
        [OS_OUT_OF_DATE] = "is out of date, or this system's clock is wrong",
        [OS_UNFIT] = "is not fit for a server",
        [OS_NO_AUTHORITIES] = "cannot be checked, as this system's list of authorities cannot be read",
    };
    struct tls *tls = context;
    struct bytes chain[MAX_CHAIN];
    size_t count = 0;
    for (const mbedtls_x509_crt *each = mbedtls_ssl_get_peer_cert(&tls->ssl); each && count < MAX_CHAIN;
         each = each->next)
        chain[count++] = (struct bytes){each->raw.p, each->raw.len};
    enum os_verdict verdict = os_judge(chain, count, tls->host);

    os_lock();
    tls->is_being_judged = false;
    if (verdict != OS_TRUSTED)
        fail(tls, TLS_REFUSED,
             "its certificate %s: ask its operator for its fingerprint, and set the Fingerprint option",
             faults[verdict]);
    else if (tls->state == TLS_HANDSHAKING)
        tls->state = TLS_OPEN;
    if (tls->is_abandoned)
        tls_free(tls);
    os_wake();
    os_unlock();
}

static void check_identity(struct tls *tls) {
    if (!mbedtls_ssl_get_peer_cert(&tls->ssl)) {
        fail(tls, TLS_REFUSED, "it shows no certificate");
    } else if (tls->is_pinned) {
        check_fingerprint(tls);
    } else {
        tls->is_being_judged = true;
        if (!os_spawn(judge, tls)) {
            tls->is_being_judged = false;
            fail(tls, TLS_BROKEN, "no thread can be started to check its certificate");
        }
    }
}

static void shake_hands(struct tls *tls) {
    int error = mbedtls_ssl_handshake(&tls->ssl);
    if (!error)
        check_identity(tls);
    else if (error != MBEDTLS_ERR_SSL_WANT_READ)
        fail_by_error(tls, error);
}

static int give_random(void *unused, unsigned char *buffer, size_t size) {
    (void)unused;
    return os_random(buffer, size) ? 0 : MBEDTLS_ERR_SSL_NO_RNG;
}

static int take_output(void *context, const unsigned char *data, size_t size) {
    struct tls *tls = context;
    return queue_push(&tls->output, (struct bytes){data, size}) ? (int)size : MBEDTLS_ERR_SSL_ALLOC_FAILED;
}

static int give_input(void *context, unsigned char *buffer, size_t capacity) {
    struct bytes *input = &((struct tls *)context)->input;
    size_t size = input->size < capacity ? input->size : capacity;
    if (!size)
        return MBEDTLS_ERR_SSL_WANT_READ;
    memcpy(buffer, input->data, size);
    *input = (struct bytes){input->data + size, input->size - size};
    return (int)size;
}

static bool is_address(const char *host) {
    return strchr(host, ':') || !host[strspn(host, "0123456789.")];
}

static int configure(struct tls *tls) {
    static const char *pinned[] = {"lanyard-pinned", NULL};
    mbedtls_ssl_config *config = &tls->config;
    int error = mbedtls_ssl_config_defaults(config, MBEDTLS_SSL_IS_CLIENT, MBEDTLS_SSL_TRANSPORT_STREAM,
                                            MBEDTLS_SSL_PRESET_DEFAULT);
    mbedtls_ssl_conf_authmode(config, MBEDTLS_SSL_VERIFY_NONE); // see check_identity
    mbedtls_ssl_conf_rng(config, give_random, NULL);
    if (!error && tls->is_pinned)
        error = mbedtls_ssl_conf_alpn_protocols(config, pinned);
    if (!error)
        error = mbedtls_ssl_setup(&tls->ssl, config);
    if (!error && !is_address(tls->host))
        error = mbedtls_ssl_set_hostname(&tls->ssl, tls->host);
    mbedtls_ssl_set_bio(&tls->ssl, tls, take_output, give_input, NULL);
    return error;
}

struct tls *tls_start(const char *host, const uint8_t fingerprint[TLS_FINGERPRINT_BYTES]) {
    struct tls *tls = calloc(1, sizeof *tls);
    if (!tls)
        return NULL;
    size_t length = strlen(host);
    length -= length && host[length - 1] == '.'; // which a name may have for DNS, but has in no certificate
    snprintf(tls->host, sizeof tls->host, "%.*s", (int)length, host);
    tls->is_pinned = fingerprint != NULL;
    if (fingerprint)
        memcpy(tls->fingerprint, fingerprint, sizeof tls->fingerprint);
    mbedtls_ssl_config_init(&tls->config);
    mbedtls_ssl_init(&tls->ssl);
    int error = configure(tls);
    if (error)
        fail_by_error(tls, error);
    else
        shake_hands(tls);
    return tls;
}

void tls_free(struct tls *tls) {
    if (tls && tls->is_being_judged) {
        tls->is_abandoned = true;
    } else if (tls) {
        mbedtls_ssl_free(&tls->ssl);
        mbedtls_ssl_config_free(&tls->config);
        queue_clear(&tls->output);
        free(tls);
    }
}

enum tls_state tls_state(const struct tls *tls) {
    return tls->state;
}

const char *tls_failure(const struct tls *tls) {
    return tls->failure;
}

static void read_records(struct tls *tls, struct queue *plain) {
    while (tls->state == TLS_OPEN && (tls->input.size || mbedtls_ssl_check_pending(&tls->ssl))) {
        uint8_t buffer[4096];
        int size = mbedtls_ssl_read(&tls->ssl, buffer, sizeof buffer);
        if (size > 0 && !queue_push(plain, (struct bytes){buffer, (size_t)size}))
            fail_by_error(tls, MBEDTLS_ERR_SSL_ALLOC_FAILED);
        else if (size < 0 && size != MBEDTLS_ERR_SSL_WANT_READ)
            fail_by_error(tls, size);
        else if (size <= 0 && !tls->input.size)
            return;
    }
}

void tls_receive(struct tls *tls, struct bytes input, struct queue *plain) {
    if (!input.size)
        return;
    if (!tls->has_heard && input.data[0] != MBEDTLS_SSL_MSG_HANDSHAKE && input.data[0] != MBEDTLS_SSL_MSG_ALERT)
        fail(tls, TLS_REFUSED, "it offers no encryption: to join in clear text, set neither Encrypt nor Fingerprint");
    tls->has_heard = true;
    tls->input = input;
    if (tls->state == TLS_HANDSHAKING && !tls->is_being_judged)
        shake_hands(tls);
    if (tls->is_being_judged && tls->input.size) // a relay says nothing before the Hello, unless it is goodbye
        fail(tls, TLS_BROKEN, "it did not wait while its certificate was checked");
    read_records(tls, plain);
    tls->input = (struct bytes){0};
}

// A relay that is full or draining closes without a word too, so this is no reason to give up.
void tls_receive_end(struct tls *tls) {
    fail(tls, TLS_BROKEN, "it closed the connection%s", tls->has_heard ? "" : ", and may offer no encryption");
}

void tls_send(struct tls *tls, struct bytes plain) {
    while (tls->state == TLS_OPEN && plain.size) {
        int size = mbedtls_ssl_write(&tls->ssl, plain.data, plain.size);
        if (size < 0)
            fail_by_error(tls, size);
        else
            plain = (struct bytes){plain.data + size, plain.size - (size_t)size};
    }
}

struct queue *tls_output(struct tls *tls) {
    return &tls->output;
}
