// The owner's sleep, which any of the game's processes can end.
#include "own_sockets.h"
#include "process.h"

void os_wait(struct os_socket *const sockets[], size_t count, uint64_t deadline) {
    member.tree->waker_port = waker_endpoint.port;
    member.tree->is_asleep = true;
    platform_wait(sockets, count, deadline);
    member.tree->is_asleep = false;
}

void os_wake(void) {
    struct tree *tree = member.tree;
    struct os_socket sender = waker;
    if (tree->is_asleep && (sender.open || platform_create_socket(&sender, AF_INET, TRANSPORT_UDP)))
        tree->is_asleep = os_send(&sender, bytes_of("!"), &(struct endpoint){ADDRESS_LOCALHOST, tree->waker_port}) < 0;
    if (sender.handle != waker.handle)
        os_close(&sender);
}
