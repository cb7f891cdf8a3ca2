#include "steering.h"

#include "config.h"

#include <stdlib.h>
#include <string.h>

bool steering_connect(struct member *member, const char *const options[], char mistake[LANYARD_TEXT_BYTES]) {
    struct settings settings = *member->settings;
    settings.enabled = true;
    for (; options && *options; options++)
        if (!settings_assign(&settings, *options, mistake, LANYARD_TEXT_BYTES))
            return false;
    const char *obstacle = settings.enabled ? settings_obstacle(&settings) : "to leave, disconnect";
    if (obstacle) {
        status_copy_text(mistake, bytes_of(obstacle));
        return false;
    }
    *member->settings = settings;
    member_rejoin(member, true);
    return true;
}

static void print_status(struct control *control, const struct lanyard_status *status) {
    control_print(control, "ok state=%s address=" ADDRESS_FORMAT "/%d path=%s round-trip-ms=%u port=%u",
                  status_state_name(status->state), ADDRESS_BYTES(status->address), __builtin_popcount(status->netmask),
                  status->on_udp ? "UDP" : "TCP", status->round_trip_ms, status->port);
    control_print(control, " datagrams-sent=%llu datagrams-received=%llu datagrams-dropped=%llu",
                  (unsigned long long)status->datagrams_sent, (unsigned long long)status->datagrams_received,
                  (unsigned long long)status->datagrams_dropped);
    control_print(control, " bytes-sent=%llu bytes-received=%llu", (unsigned long long)status->bytes_sent,
                  (unsigned long long)status->bytes_received);
    control_print(control, " encrypted=%s", status->encrypted ? "true" : "false");
    control_print_text(control, " server=", status->server);
    control_print_text(control, " network=", status->network);
    control_print_text(control, " error=", status->error);
    for (uint32_t i = 0; i < status->peer_count; i++)
        control_print_peer(control, " peer=", &status->peers[i]);
}

static void print_config(struct control *control, struct bytes text, const char *path) {
    char *value = config_query(text, path);
    control_print_text(control, value ? "ok " : "ok", value ? value : "");
    free(value);
}

// What a request has changed is told first, so that a launcher cannot take the state before it for its outcome.
static void print_outcome(struct member *member, const char *mistake) {
    control_print_events(&member->control, member->status);
    control_print_text(&member->control, mistake ? "error " : "ok", mistake ? mistake : "");
}

static void answer(struct member *member, const char *const words[]) {
    struct control *control = &member->control;
    if (strcmp(words[0], "ping") == 0) {
        print_outcome(member, NULL);
    } else if (strcmp(words[0], "connect") == 0) {
        char mistake[LANYARD_TEXT_BYTES];
        print_outcome(member, steering_connect(member, words + 1, mistake) ? NULL : mistake);
    } else if (strcmp(words[0], "disconnect") == 0) {
        member_rejoin(member, false);
        print_outcome(member, NULL);
    } else if (strcmp(words[0], "status") == 0) {
        print_status(control, member->status);
    } else if (strcmp(words[0], "config") == 0 && words[1]) {
        print_config(control, tree_config(member->tree), words[1]);
    } else {
        print_outcome(member, "there is no such request");
    }
    control_print(control, "\n");
}

void steering_serve(struct member *member) {
    control_serve(&member->control);
    for (const char *words[CONTROL_WORDS + 1]; control_next_request(&member->control, words);)
        answer(member, words);
}
