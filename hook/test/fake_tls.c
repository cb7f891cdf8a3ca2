#include "fake_tls.h"

#include "../core/os.h"

#include <mbedtls/base64.h>
#include <mbedtls/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Made for these tests alone. The certificate was good for one day, which must not matter to a fingerprint.
static const char certificate_text[] =
    "MIIBBjCBrgIBATAKBggqhkjOPQQDAjAQMQ4wDAYDVQQDDAVyZWxheTAeFw0yNjEyMjUxOTI5NDhaFw0yNjEyMjYxOTI5NDha\n"
    "MBAxDjAMBgNVBAMMBXJlbGF5MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAECI5wnsw6EDzzG7TGKH4uqwaeXTApfSJZMktS\n"
    "X8eUhdkuOXL+0399X+DyMOfW6M9s4dbjO1DOr84XDWZVyivmPTAKBggqhkjOPQQDAgNHADBEAiA0hAvVZ10iG2OIOo3zSriO\n"
    "S+MmQdJ/tF3M/If7dVtZLgIgd6eb+VkjkzGQflQvSIcwwiYrF5rzFvF2/ovohV5pHrI=\n";
static const char key_text[] =
    "MHcCAQEEIEyBhgTHQ4gCuR3Cjp8oKoxyvXpdC2AFMcIuwfbDegM+oAoGCCqGSM49AwEHoUQDQgAECI5wnsw6EDzzG7TGKH4u\n"
    "qwaeXTApfSJZMktSX8eUhdkuOXL+0399X+DyMOfW6M9s4dbjO1DOr84XDWZVyivmPQ==\n";

static struct {
    mbedtls_x509_crt certificate;
    mbedtls_pk_context key;
    mbedtls_ssl_config config;
    mbedtls_ssl_context ssl;
    struct bytes input;
    struct queue *output;
    char name[256];
} relay;

static void must(int error) {
    if (error < 0)
        abort();
}

static struct bytes decode(const char *text) {
    static uint8_t decoded[512];
    size_t size;
    must(mbedtls_base64_decode(decoded, sizeof decoded, &size, bytes_of(text).data, strlen(text)));
    return (struct bytes){decoded, size};
}

static int give_random(void *unused, unsigned char *buffer, size_t size) {
    (void)unused;
    return os_random(buffer, size) ? 0 : -1;
}

static int take_output(void *unused, const unsigned char *data, size_t size) {
    (void)unused;
    return queue_push(relay.output, (struct bytes){data, size}) ? (int)size : -1;
}

static int give_input(void *unused, unsigned char *buffer, size_t capacity) {
    (void)unused;
    size_t size = relay.input.size < capacity ? relay.input.size : capacity;
    if (!size)
        return MBEDTLS_ERR_SSL_WANT_READ;
    memcpy(buffer, relay.input.data, size);
    relay.input = (struct bytes){relay.input.data + size, relay.input.size - size};
    return (int)size;
}

static int note_name(void *unused, mbedtls_ssl_context *ssl, const unsigned char *name, size_t length) {
    (void)unused, (void)ssl;
    snprintf(relay.name, sizeof relay.name, "%.*s", (int)length, name);
    return 0;
}

static void configure(void) {
    static const char *protocols[] = {"lanyard-pinned", NULL};
    struct bytes der = decode(certificate_text);
    must(mbedtls_x509_crt_parse_der(&relay.certificate, der.data, der.size));
    der = decode(key_text);
    must(mbedtls_pk_parse_key(&relay.key, der.data, der.size, NULL, 0));
    must(mbedtls_ssl_config_defaults(&relay.config, MBEDTLS_SSL_IS_SERVER, MBEDTLS_SSL_TRANSPORT_STREAM,
                                     MBEDTLS_SSL_PRESET_DEFAULT));
    must(mbedtls_ssl_conf_own_cert(&relay.config, &relay.certificate, &relay.key));
    must(mbedtls_ssl_conf_alpn_protocols(&relay.config, protocols));
    mbedtls_ssl_conf_rng(&relay.config, give_random, NULL);
    mbedtls_ssl_conf_sni(&relay.config, note_name, NULL);
}

void fake_tls_start(void) {
    if (!relay.certificate.version)
        configure();
    relay.name[0] = '\0';
    mbedtls_ssl_free(&relay.ssl);
    must(mbedtls_ssl_setup(&relay.ssl, &relay.config));
    mbedtls_ssl_set_bio(&relay.ssl, NULL, take_output, give_input, NULL);
}

void fake_tls_receive(struct bytes input, struct queue *plain, struct queue *output) {
    relay.input = input;
    relay.output = output;
    uint8_t buffer[4096];
    for (int size; (size = mbedtls_ssl_read(&relay.ssl, buffer, sizeof buffer)) != MBEDTLS_ERR_SSL_WANT_READ;) {
        must(size);
        queue_push(plain, (struct bytes){buffer, (size_t)size});
    }
}

void fake_tls_send(struct bytes plain, struct queue *output) {
    relay.output = output;
    for (size_t sent = 0; sent < plain.size;) {
        int size = mbedtls_ssl_write(&relay.ssl, plain.data + sent, plain.size - sent);
        must(size);
        sent += (size_t)size;
    }
}

void fake_tls_close(struct queue *output) {
    relay.output = output;
    must(mbedtls_ssl_close_notify(&relay.ssl));
}

const char *fake_tls_protocol(void) {
    const char *protocol = mbedtls_ssl_get_alpn_protocol(&relay.ssl);
    return protocol ? protocol : "";
}

const char *fake_tls_name(void) {
    return relay.name;
}
