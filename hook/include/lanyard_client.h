// Lanyard for a program that owns its socket layer: a member of a virtual LAN that sends and receives UDP datagrams.
//
// A client joins, stays joined and reconnects on the library's own threads. Any thread may call any function, as may a
// callback, and only poll and close ever wait. Text is UTF-8. Addresses are IPv4; they and ports are in host order.
//
// A later release may add functions, options, event types, and fields at the end of the status and of an event.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LANYARD_CLIENT_BROADCAST 0xFFFFFFFFU

enum {
    LANYARD_CLIENT_TEXT_BYTES = 256,  // with the terminator; longer text is cut between two characters
    LANYARD_CLIENT_MAX_MEMBERS = 256, // further members are reachable, but not listed
    LANYARD_CLIENT_MAX_PAYLOAD = 60000,
};

struct lanyard_client;

enum lanyard_client_state {
    LANYARD_CLIENT_IDLE, // not asked to join, or asked to leave
    LANYARD_CLIENT_JOINING,
    LANYARD_CLIENT_JOINED,
    LANYARD_CLIENT_REJOINING,
    LANYARD_CLIENT_FAILED, // the relay refused or is not trusted, and is not asked again before the next join
};

struct lanyard_client_member {
    uint32_t id, address;
    char name[LANYARD_CLIENT_TEXT_BYTES];
};

struct lanyard_client_status {
    // Since the client was opened. Those that were not taken in time are unread, and count as dropped too.
    uint64_t datagrams_sent, datagrams_received, datagrams_dropped, datagrams_unread;
    enum lanyard_client_state state;
    uint32_t generation;                   // counts the calls of leave, and those of join that succeeded
    uint32_t id, address, netmask;         // of this generation's latest membership, or 0
    uint32_t round_trip_ms;                // to the relay
    bool on_udp;                           // or else datagrams travel over TCP
    bool encrypted;                        // all that passes between the client and the relay
    char error[LANYARD_CLIENT_TEXT_BYTES]; // the latest of this generation
};

enum lanyard_client_event_type {
    LANYARD_CLIENT_STATUS_CHANGED, // its state, its generation or its error
    LANYARD_CLIENT_MEMBER_JOINED,
    LANYARD_CLIENT_MEMBER_LEFT,
    LANYARD_CLIENT_DATAGRAM,
};

struct lanyard_client_event {
    enum lanyard_client_event_type type;
    uint32_t generation; // behind the status's only if another thread changed network as the event was handed over

    enum lanyard_client_state state;
    const char *error;

    struct lanyard_client_member member; // that joined or left

    // Of a datagram.
    uint32_t from_address;
    uint16_t from_port, to_port;
    bool is_broadcast; // or multicast
    const void *data;
    size_t size;
};

// One thread of the library's runs the callbacks of all clients, one at a time. The event lasts until it returns.
typedef void lanyard_client_callback(struct lanyard_client *client, const struct lanyard_client_event *event,
                                     void *context);

// Makes an idle client, which is to be polled if the callback is NULL. If this fails, it returns NULL and gives the
// cause in error, unless that is NULL.
struct lanyard_client *lanyard_client_open(lanyard_client_callback *callback, void *context,
                                           char error[LANYARD_CLIENT_TEXT_BYTES]);

// Leaves the present network, if any, and sets out to join with these options, such as "NetworkRelay.Server=host".
// NULL ends the list, and none is kept from an earlier call. If they are wrong, error says how and nothing has changed.
//
// The old network's members and datagrams are forgotten at once, with no event for each. Of calls that follow one
// another closely, only the last reaches the server.
bool lanyard_client_join(struct lanyard_client *client, const char *const options[],
                         char error[LANYARD_CLIENT_TEXT_BYTES]);

void lanyard_client_leave(struct lanyard_client *client);

// Give sizeof *status as the size.
void lanyard_client_get_status(struct lanyard_client *client, struct lanyard_client_status *status, size_t size);

// Lists the other members, and returns how many it has put in the array.
size_t lanyard_client_get_members(struct lanyard_client *client, struct lanyard_client_member members[],
                                  size_t capacity);

// Sends to a member, or to all others at a broadcast or multicast address. This fails if the client is not joined, the
// payload is too large, or the address is its own or outside the subnet. Success does not mean delivery.
bool lanyard_client_send(struct lanyard_client *client, uint16_t from_port, uint32_t to_address, uint16_t to_port,
                         const void *data, size_t size);

// Returns the next event, waiting up to the timeout for one, or else NULL. The event lasts until the next poll or the
// close, so one thread at a time should poll. A client that has a callback gives NULL at once.
const struct lanyard_client_event *lanyard_client_poll(struct lanyard_client *client, uint32_t timeout_ms);

// Leaves and frees the client, or does nothing for NULL. Its callback is not called again, and a poll that is waiting
// gives NULL. This waits for the relay, a second at most, and for a callback or a look-up that is under way. From a
// callback it waits for nothing, and the library finishes by itself.
void lanyard_client_close(struct lanyard_client *client);

#ifdef __cplusplus
}
#endif
