// The functions of lanyard_client.h. Each takes the lock, and leaves the work to clients.c or session.c.
#include "clients.h"
#include "options.h"

#include <string.h>

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

// The program's outputs are its own. What it must know of the core's log is the status's error.
void os_log(const char *line) {
    (void)line;
}

EXPORTED struct lanyard_client *lanyard_client_open(lanyard_client_callback *callback, void *context,
                                                    char error[LANYARD_CLIENT_TEXT_BYTES]) {
    char unwanted[LANYARD_CLIENT_TEXT_BYTES];
    os_lock();
    struct lanyard_client *client = clients_open(callback, context, error ? error : unwanted);
    os_unlock();
    return client;
}

// A callback may still be using a client that another thread is closing, and must not bring it back.
static void change(struct lanyard_client *client, const struct settings *settings) {
    os_lock();
    if (!client->is_closed)
        session_change(&client->session, settings, os_now());
    os_unlock();
}

EXPORTED bool lanyard_client_join(struct lanyard_client *client, const char *const options[],
                                  char error[LANYARD_CLIENT_TEXT_BYTES]) {
    char unwanted[LANYARD_CLIENT_TEXT_BYTES];
    struct settings settings;
    if (!options_read(&settings, options, error ? error : unwanted))
        return false;
    change(client, &settings);
    return true;
}

EXPORTED void lanyard_client_leave(struct lanyard_client *client) {
    change(client, NULL);
}

EXPORTED void lanyard_client_get_status(struct lanyard_client *client, struct lanyard_client_status *status,
                                        size_t size) {
    os_lock();
    struct lanyard_client_status present = session_status(&client->session);
    os_unlock();
    memset(status, 0, size); // a newer header may have more fields
    memcpy(status, &present, size < sizeof present ? size : sizeof present);
}

EXPORTED size_t lanyard_client_get_members(struct lanyard_client *client, struct lanyard_client_member members[],
                                           size_t capacity) {
    const struct lanyard_status *status = &client->session.status;
    size_t count = 0;
    os_lock();
    for (; count < capacity && count < status->peer_count; count++)
        members[count] = session_member(&status->peers[count]);
    os_unlock();
    return count;
}

EXPORTED bool lanyard_client_send(struct lanyard_client *client, uint16_t from_port, uint32_t to_address,
                                  uint16_t to_port, const void *data, size_t size) {
    struct endpoint to = {to_address, to_port};
    os_lock();
    bool is_sent = session_send(&client->session, from_port, to, (struct bytes){data, size}, os_now());
    os_unlock();
    return is_sent;
}

EXPORTED const struct lanyard_client_event *lanyard_client_poll(struct lanyard_client *client, uint32_t timeout_ms) {
    os_lock();
    const struct lanyard_client_event *event = client->callback ? NULL : clients_poll(client, os_now() + timeout_ms);
    os_unlock();
    return event;
}

EXPORTED void lanyard_client_close(struct lanyard_client *client) {
    os_lock();
    if (client)
        clients_close(client);
    os_unlock();
}
