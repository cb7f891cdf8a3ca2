// The random numbers and the judgement of certificates of os.h.
#include "base.h"

#include "../glue/platform.h"

#include <arpa/inet.h>
#include <mbedtls/oid.h>
#include <mbedtls/x509_crt.h>
#include <string.h>
#include <sys/random.h>

// The hook's threads take no signals, so nothing cuts this short.
bool os_random(uint8_t *buffer, size_t size) {
    return getrandom(buffer, size, 0) == (ssize_t)size;
}

static void read_authorities(void *authorities) {
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt", // Debian, Arch, SteamOS
        "/etc/pki/tls/certs/ca-bundle.crt",   // Fedora
        "/etc/ssl/ca-bundle.pem",             // openSUSE
        "/etc/ssl/cert.pem",                  // Alpine
        NULL,
    };
    const char *given = platform_variable("SSL_CERT_FILE");
    const char *const *path = given && *given ? (const char *const[]){given, NULL} : bundles;
    while (*path && mbedtls_x509_crt_parse_file(authorities, *path) == MBEDTLS_ERR_PK_FILE_IO_ERROR)
        path++;
}

// mbedtls matches only names.
static bool is_for_address(const mbedtls_x509_crt *leaf, const uint8_t *address, size_t size) {
    for (const mbedtls_x509_sequence *name = &leaf->subject_alt_names; name; name = name->next)
        if (name->buf.tag == (MBEDTLS_ASN1_CONTEXT_SPECIFIC | MBEDTLS_X509_SAN_IP_ADDRESS) && name->buf.len == size &&
            memcmp(name->buf.p, address, size) == 0)
            return true;
    return false;
}

static enum os_verdict verify(mbedtls_x509_crt *leaf, mbedtls_x509_crt *authorities, const char *host) {
    uint8_t address[16];
    size_t size = inet_pton(AF_INET6, host, address) == 1 ? 16 : 0;
    if (inet_pton(AF_INET, host, address) == 1)
        size = 4;
    uint32_t faults = 0;
    int error = mbedtls_x509_crt_verify(leaf, authorities, NULL, size ? NULL : host, &faults, NULL, NULL);
    if (faults & MBEDTLS_X509_BADCERT_NOT_TRUSTED)
        return OS_UNKNOWN_AUTHORITY;
    if (faults & MBEDTLS_X509_BADCERT_CN_MISMATCH || (size && !is_for_address(leaf, address, size)))
        return OS_WRONG_NAME;
    if (faults & (MBEDTLS_X509_BADCERT_EXPIRED | MBEDTLS_X509_BADCERT_FUTURE))
        return OS_OUT_OF_DATE;
    if (error || mbedtls_x509_crt_check_key_usage(leaf, MBEDTLS_X509_KU_DIGITAL_SIGNATURE) ||
        mbedtls_x509_crt_check_extended_key_usage(leaf, MBEDTLS_OID_SERVER_AUTH, sizeof MBEDTLS_OID_SERVER_AUTH - 1))
        return OS_UNFIT;
    return OS_TRUSTED;
}

enum os_verdict os_judge(const struct bytes chain[], size_t count, const char *host) {
    mbedtls_x509_crt shown, authorities;
    mbedtls_x509_crt_init(&shown);
    mbedtls_x509_crt_init(&authorities);
    bool is_read = true;
    for (size_t i = 0; i < count; i++)
        is_read &= mbedtls_x509_crt_parse_der(&shown, chain[i].data, chain[i].size) == 0;
    run_apart(read_authorities, &authorities);
    enum os_verdict verdict = OS_NO_AUTHORITIES;
    if (authorities.version)
        verdict = is_read ? verify(&shown, &authorities, host) : OS_UNFIT;
    mbedtls_x509_crt_free(&shown);
    mbedtls_x509_crt_free(&authorities);
    return verdict;
}
