// Hooks that keep the game from ending the hook's own use of Winsock. Some games call WSACleanup until it fails, and
// the last call to succeed would close the link to the relay.
#include "hook.h"

#include <stdatomic.h>

// Not under the lock: DLLs clean up as the process exits, when the lock's owner may have been killed.
static atomic_uint game_startups;

static int WINAPI hook_WSAStartup(WORD version, WSADATA *data) {
    int error = WSAStartup(version, data);
    if (!error)
        game_startups++;
    return error;
}

// A start-up from before the hook was loaded is not counted, so it is never undone. That costs the game nothing.
static int WINAPI hook_WSACleanup(void) {
    for (unsigned count = game_startups; count;)
        if (atomic_compare_exchange_weak(&game_startups, &count, count - 1))
            return WSACleanup();
    WSASetLastError(WSANOTINITIALISED);
    return SOCKET_ERROR;
}

const struct hook startup_hooks[] = {
    HOOK("ws2_32", WSAStartup),
    HOOK("ws2_32", WSACleanup),
    {0},
};
