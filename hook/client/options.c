#include "options.h"

#include <stdio.h>
#include <string.h>

static bool is_for_clients(const char *name, size_t length) {
    static const char *const names[] = {
        "NetworkRelay.Server",      "NetworkRelay.Port",    "NetworkRelay.Network", "NetworkRelay.Ticket",
        "NetworkRelay.Fingerprint", "NetworkRelay.Encrypt", "NetworkRelay.Address", "Player.Username",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (settings_same_name(names[i], name, length))
            return true;
    return false;
}

bool options_read(struct settings *settings, const char *const options[], char mistake[LANYARD_TEXT_BYTES]) {
    *settings = settings_default();
    for (; options && *options; options++) {
        if (!settings_assign(settings, *options, mistake, LANYARD_TEXT_BYTES))
            return false;
        size_t length = strcspn(*options, "=");
        if (!is_for_clients(*options, length)) {
            snprintf(mistake, LANYARD_TEXT_BYTES, "%.*s is an option of the hook only", (int)length, *options);
            return false;
        }
    }
    const char *obstacle = settings_obstacle(settings);
    if (obstacle)
        snprintf(mistake, LANYARD_TEXT_BYTES, "%s", obstacle);
    return !obstacle;
}
