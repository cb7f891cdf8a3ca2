// Reads any bytes as a config: alone, and as the inside of our section, which chance would seldom reach.
#include "../core/config.h"
#include "fake_os.h"

#include <stdlib.h>
#include <string.h>

static void check(const char *prefix, struct bytes input) {
    struct queue text = {0};
    if (!queue_push(&text, bytes_of(prefix)) || !queue_push(&text, input))
        abort();
    struct settings settings = settings_default();
    fake.log[0] = '\0';
    config_read(&settings, "C.yml", queue_peek(&text));
    queue_clear(&text);
    bool names_the_file = !*fake.log || strncmp(fake.log, "C.yml:", strlen("C.yml:")) == 0;
    if (!names_the_file || !settings_port(&settings) || strlen(settings.host) >= sizeof settings.host)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    const char *prefixes[] = {"\xEF\xBB\xBF",
                              "\xFF\xFE",
                              "NetworkRelay:\n ",
                              "NetworkRelay:\n Server: ",
                              "NetworkRelay:\n Address: ",
                              "NetworkRelay:\n Fingerprint: sha256:",
                              "NetworkRelay:\n HelperPorts: "};
    if (!fake.member.tree) // which the log goes to
        fake_reset();
    for (size_t i = 0; size && i < sizeof prefixes / sizeof *prefixes; i++)
        check(prefixes[i], (struct bytes){input, size});
    return 0;
}
