// What a plugin inside the game can ask of Lanyard's hook, which it finds with lanyard_plugin.h.
// Any thread may call any function, and only next_event waits. Text is UTF-8. Addresses are IPv4, in host byte order.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LANYARD_TEXT_BYTES = 256, // with the terminator; longer text is cut between two characters
    LANYARD_MAX_PEERS = 256,  // four times a relay's default limit; further peers are reachable, but not listed
};

enum lanyard_state {
    LANYARD_DISABLED, // not asked to join, or asked to leave
    LANYARD_CONNECTING,
    LANYARD_CONNECTED,
    LANYARD_RECONNECTING,
    LANYARD_FAILED, // the relay refused or is not trusted, and is not asked again
};

struct lanyard_peer {
    uint32_t id, address;
    char name[LANYARD_TEXT_BYTES];
};

struct lanyard_status {
    // Since the game started. Bytes are the game's own, in datagrams and streams.
    uint64_t datagrams_sent, datagrams_received, datagrams_dropped, bytes_sent, bytes_received;
    enum lanyard_state state;
    uint32_t state_changes;
    uint32_t id, address, netmask; // of the latest membership, or 0
    uint32_t round_trip_ms;        // to the relay
    bool on_udp;                   // or else datagrams travel over TCP
    bool encrypted;                // all that passes between the game and the relay
    uint16_t port;
    char server[LANYARD_TEXT_BYTES];
    char network[LANYARD_TEXT_BYTES]; // that was asked for, which a ticket may override
    char error[LANYARD_TEXT_BYTES];   // the latest since connect
    uint32_t peer_count;
    struct lanyard_peer peers[LANYARD_MAX_PEERS];
};

enum lanyard_event {
    LANYARD_NO_EVENT,
    LANYARD_STATE_CHANGED,
    LANYARD_PEER_JOINED,
    LANYARD_PEER_LEFT,
};

struct lanyard_hook {
    // Of this table. A later release may add functions at its end, and changes nothing else in this file.
    size_t size;

    // Leaves the present network, if any, and joins with these options on top of the current ones. Each is a key of
    // Config.yml with a value, as in the example above, and NULL ends the list. If this fails, nothing has changed.
    bool (*connect)(const char *const options[], char mistake[LANYARD_TEXT_BYTES]);

    // Leaves the network and stops retrying. The game keeps its address, which the next connect asks for.
    void (*disconnect)(void);

    void (*status)(struct lanyard_status *status);

    // Applies one change to *seen, which starts zeroed, and says which. If it is about a peer, that is put in *peer.
    // A caller who is slow misses only what has been undone meanwhile. With no change it waits, up to the timeout.
    enum lanyard_event (*next_event)(struct lanyard_status *seen, struct lanyard_peer *peer, uint32_t timeout_ms);

    // Reads a value such as "Player.Username" from any section of Config.yml, as snprintf would write it. The result
    // is its whole length, or -1 if the file has no single value there.
    int (*config)(const char *path, char *value, size_t capacity);
};
