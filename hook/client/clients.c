#include "clients.h"

#include "../glue/own_sockets.h"
#include "system.h"
#include "threads.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_CLIENTS = 256 };
_Static_assert(OS_MAX_SOCKETS / LINK_SOCKETS >= MAX_CLIENTS, "a turn must wait for every socket");

static struct lanyard_client *first;
static unsigned count, open_count; // the first includes those that are closed but not yet freed
static bool has_pump, has_herald, is_asleep;
static uintptr_t herald; // its thread, or 0

void os_wake(void) {
    if (is_asleep)
        is_asleep = os_send(&waker, bytes_of("!"), &waker_endpoint) < 0;
}

static void free_closed(void) {
    for (struct lanyard_client **at = &first, *client; (client = *at);) {
        if (client->is_closed && !client->users && session_has_ended(&client->session)) {
            *at = client->next;
            count--;
            if (client->is_freed)
                *client->is_freed = true;
            free(client);
        } else {
            at = &client->next;
        }
    }
}

static void stop_sockets(void) {
    os_close(&waker);
    system_stop_sockets();
}

static void pump(void *unused) {
    static struct watch watch;
    (void)unused;
    os_lock();
    for (;;) {
        watch.count = 0;
        watch.deadline = NEVER;
        for (struct lanyard_client *client = first; client; client = client->next)
            session_watch(&client->session, &watch, os_now());
        free_closed();
        os_notify();
        if (!first)
            break;
        is_asleep = true;
        platform_wait(watch.sockets, watch.count, watch.deadline);
        is_asleep = false;
        for (struct lanyard_client *client = first; client; client = client->next)
            session_serve(&client->session, os_now());
    }
    stop_sockets();
    has_pump = false;
    os_unlock();
}

static void release(struct lanyard_client *client) {
    client->users--;
    if (client->is_closed)
        os_wake();
}

static bool call_back(struct lanyard_client *client) {
    const struct lanyard_client_event *event = session_next_event(&client->session);
    if (!event)
        return false;
    client->users++;
    os_unlock();
    client->callback(client, event, client->context);
    os_lock();
    release(client);
    return true;
}

// Each client gets one event a round, so that none starves another.
static void run_callbacks(void *unused) {
    (void)unused;
    os_lock();
    herald = system_this_thread();
    while (has_herald) {
        bool has_called = false, is_needed = false;
        for (struct lanyard_client *client = first; client; client = client->next) {
            if (client->callback && !client->is_closed) {
                is_needed = true;
                has_called |= call_back(client);
            }
        }
        has_herald = is_needed;
        if (is_needed && !has_called)
            os_await(NEVER);
    }
    herald = 0;
    os_unlock();
}

static bool start_sockets(char error[LANYARD_TEXT_BYTES]) {
    bool is_started = system_start_sockets();
    if (is_started && sockets_open_waker())
        return true;
    snprintf(error, LANYARD_TEXT_BYTES, "cannot open a socket on loopback: %s", os_error());
    if (is_started)
        stop_sockets();
    return false;
}

// A thread that is started in vain finds no client, and ends.
static bool start_threads(bool needs_herald, char error[LANYARD_TEXT_BYTES]) {
    if (!has_pump) {
        if (!start_sockets(error))
            return false;
        has_pump = os_spawn(pump, NULL);
        if (!has_pump)
            stop_sockets();
    }
    if (has_pump && needs_herald && !has_herald)
        has_herald = os_spawn(run_callbacks, NULL);
    if (has_pump && (has_herald || !needs_herald))
        return true;
    snprintf(error, LANYARD_TEXT_BYTES, "cannot start a thread");
    return false;
}

struct lanyard_client *clients_open(lanyard_client_callback *callback, void *context, char error[LANYARD_TEXT_BYTES]) {
    if (count == MAX_CLIENTS) {
        snprintf(error, LANYARD_TEXT_BYTES, "the process has %d clients already: close one", MAX_CLIENTS);
        return NULL;
    }
    if (!start_threads(callback != NULL, error))
        return NULL;
    struct lanyard_client *client = calloc(1, sizeof *client);
    if (!client) {
        snprintf(error, LANYARD_TEXT_BYTES, "out of memory");
        return NULL;
    }
    uint32_t seed = (uint32_t)os_now();
    os_random((uint8_t *)&seed, sizeof seed);
    session_init(&client->session, seed);
    client->callback = callback;
    client->context = context;
    client->next = first;
    first = client;
    count++;
    open_count++;
    os_notify();
    return client;
}

const struct lanyard_client_event *clients_poll(struct lanyard_client *client, uint64_t deadline) {
    const struct lanyard_client_event *event = NULL;
    client->users++;
    while (!client->is_closed && !(event = session_next_event(&client->session)) && os_now() < deadline)
        os_await(deadline);
    release(client);
    return event;
}

// No other callback can be running while one calls this, so it has nothing to wait for.
void clients_close(struct lanyard_client *client) {
    if (client->is_closed) // by another thread, while its callback was running
        return;
    client->is_closed = true;
    open_count--;
    session_change(&client->session, NULL, os_now());
    if (system_this_thread() == herald)
        return;
    bool is_freed = false;
    client->is_freed = &is_freed;
    while (!is_freed || (!open_count && threads_are_running()))
        os_await(NEVER);
    threads_join_ended();
}
