// An operating system in memory with one member on it. The test plays the relay, the game and the clock.
#pragma once

#include "../core/calls.h"

#define OWN_ADDRESS 0x0A0D2505U  // 10.13.37.5
#define PEER_ADDRESS 0x0A0D2507U // 10.13.37.7
#define NETMASK 0xFFFFFF00U

enum { CLIENT_ID = 7, UDP_TOKEN = 0x70CE, RELAY_UDP_PORT = 41301 };

// A socket's handle is its index, and none is used twice.
struct fake_socket {
    enum transport transport;
    struct endpoint local;
    size_t dialed; // which of the server's addresses, counting from 1

    // Set by the test.
    struct queue input; // one datagram, or the bytes of a stream
    struct endpoint from;
    bool at_end, broken, full, has_caller;
    bool forbids_broadcasts, shares;
    bool keeps_all; // of the datagrams that it is sent, end to end

    // Set by the core.
    struct queue output; // the last datagram, or the bytes of a stream
    struct endpoint to;
    unsigned sends, arrivals; // the latter of datagrams for its port
    bool listening, shut, closed, reset, resets_on_close;
};

extern struct fake {
    struct member member, sibling; // two processes of one game; the first owns the link
    bool has_ended[TABLE_PLACES];
    uint64_t now;
    size_t addresses; // that the server's name resolves to
    unsigned lookups;
    bool has_slow_dns;
    void (*finish_lookup)(void *search); // for the test to call, if DNS is slow
    void (*while_blocked)(void);         // runs in os_await; without it, the clock jumps to the deadline
    bool has_no_randomness;
    enum os_verdict verdict; // on any certificate
    unsigned judgements;
    uint16_t port_of_other_copy;
    int claims;
    char log[4096];
    size_t socket_count;
    struct tree tree; // what follows the start of its config's text is not cleared by a reset
    struct fake_socket sockets[4096];
} fake;

// Frees everything, and starts again with a member that has done nothing yet.
void fake_reset(void);

// Runs the hook's thread until it would sleep.
void fake_run(void);
void fake_run_for(uint64_t ms);

void fake_configure(struct bytes text);

struct fake_socket *fake_of(const struct os_socket *socket);
uintptr_t fake_game_socket(enum transport transport, struct endpoint local);

// The newest sockets that the member has dialled and not closed, or NULL.
struct fake_socket *relay_tcp(void);
struct fake_socket *relay_udp(void);

void relay_sends(struct message message);
void relay_sends_udp(struct message message);
void relay_hangs_up(void);

// As a plain relay, and as one with the extensions.
void relay_welcomes(uint16_t udp_port);
void relay_extends(uint32_t client_id, const char *secret);

// Takes the next frame of this type that the relay has been sent, passing over others.
bool relay_gets(uint8_t type, struct message *message);
