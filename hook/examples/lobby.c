// A lobby with a chat: it shows who comes and goes, and broadcasts each line that is typed.
//
//     lobby NetworkRelay.Server=localhost NetworkRelay.Network=friday Player.Username=Alice
#include <lanyard_client.h>

#include <stdio.h>
#include <string.h>

enum { CHAT_PORT = 7777 };

static void print_address(uint32_t address) {
    printf("%u.%u.%u.%u ", address >> 24, address >> 16 & 255, address >> 8 & 255, address & 255);
}

static void show(struct lanyard_client *client, const struct lanyard_client_event *event, void *context) {
    (void)client;
    (void)context;
    if (event->type == LANYARD_CLIENT_STATUS_CHANGED) {
        puts(event->state == LANYARD_CLIENT_JOINED ? "in the lobby" : *event->error ? event->error : "joining");
    } else if (event->type == LANYARD_CLIENT_MEMBER_JOINED || event->type == LANYARD_CLIENT_MEMBER_LEFT) {
        print_address(event->member.address);
        printf("%s: %s\n", event->type == LANYARD_CLIENT_MEMBER_JOINED ? "joined" : "left", event->member.name);
    } else if (event->type == LANYARD_CLIENT_DATAGRAM && event->to_port == CHAT_PORT) {
        print_address(event->from_address);
        printf("says: %.*s\n", (int)event->size, (const char *)event->data);
    }
    fflush(stdout);
}

int main(int argc, char *argv[]) {
    (void)argc;
    char error[LANYARD_CLIENT_TEXT_BYTES];
    struct lanyard_client *client = lanyard_client_open(show, NULL, error);
    if (!client || !lanyard_client_join(client, (const char *const *)argv + 1, error)) {
        fprintf(stderr, "lobby: %s\n", error);
        lanyard_client_close(client);
        return 1;
    }
    for (char line[1000]; fgets(line, sizeof line, stdin);)
        if (!lanyard_client_send(client, CHAT_PORT, LANYARD_CLIENT_BROADCAST, CHAT_PORT, line, strcspn(line, "\n")))
            fputs("lobby: not joined, so nobody heard that\n", stderr);
    lanyard_client_close(client);
    return 0;
}
