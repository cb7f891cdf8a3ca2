// Hooks of Microsoft's extensions to Winsock, which a game mostly gets from WSAIoctl.
//
// AcceptEx needs none. The game reads its addresses with GetAcceptExSockaddrs, or after SO_UPDATE_ACCEPT_CONTEXT.
#include "sockets.h"

#include <string.h>

typedef int(WINAPI *send_message_call)(SOCKET s, WSAMSG *message, DWORD flags, DWORD *sent, WSAOVERLAPPED *overlapped,
                                       LPWSAOVERLAPPED_COMPLETION_ROUTINE routine);

// The provider's functions, each noted before the game is given its replacement.
static LPFN_CONNECTEX provided_connect;
static LPFN_GETACCEPTEXSOCKADDRS provided_addresses;
static LPFN_WSARECVMSG provided_receive;
static send_message_call provided_send, exported_send;

__attribute__((constructor)) static void look_up_newer_calls(void) {
    LOOK_UP(exported_send, L"ws2_32", "WSASendMsg");
}

static BOOL WINAPI extension_connect(SOCKET s, const struct sockaddr *to, int to_size, void *data, DWORD size,
                                     DWORD *sent, OVERLAPPED *overlapped) {
    struct target target;
    return aim(&target, calls_connect, s, to, to_size) &&
           provided_connect(s, target.address, target.size, data, size, sent, overlapped);
}

static void show_end(struct sockaddr **address, const int *size) {
    struct endpoint real;
    if (address && size && address_read(*address, *size, &real))
        KEEPING_ERROR(address_replace(*address, calls_stream_end(&member, real)));
}

static void WINAPI extension_addresses(void *buffer, DWORD data_room, DWORD local_room, DWORD peer_room,
                                       struct sockaddr **local, int *local_size, struct sockaddr **peer,
                                       int *peer_size) {
    provided_addresses(buffer, data_room, local_room, peer_room, local, local_size, peer, peer_size);
    show_end(local, local_size);
    show_end(peer, peer_size);
}

static void WINAPI hook_GetAcceptExSockaddrs(void *buffer, DWORD data_room, DWORD local_room, DWORD peer_room,
                                             struct sockaddr **local, int *local_size, struct sockaddr **peer,
                                             int *peer_size) {
    GetAcceptExSockaddrs(buffer, data_room, local_room, peer_room, local, local_size, peer, peer_size);
    show_end(local, local_size);
    show_end(peer, peer_size);
}

static int WINAPI extension_receive(SOCKET s, WSAMSG *message, DWORD *size, WSAOVERLAPPED *overlapped,
                                    LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
    return receive_message(provided_receive, s, message, size, overlapped, routine);
}

static int send_message(send_message_call real, SOCKET s, WSAMSG *message, DWORD flags, DWORD *sent,
                        WSAOVERLAPPED *overlapped, LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
    struct target target = {.route = ROUTE_REAL};
    if (message && !aim(&target, calls_send, s, message->name, message->namelen))
        return SOCKET_ERROR;
    if (!message || target.route == ROUTE_REAL)
        return real(s, message, flags, sent, overlapped, routine);
    // The control data is left out, since it may name the virtual address as the source.
    WSAMSG redirected = {&target.storage.any, target.size, message->lpBuffers, message->dwBufferCount, {0}, 0};
    return real(s, &redirected, flags, sent, overlapped, routine);
}

static int WINAPI extension_send(SOCKET s, WSAMSG *message, DWORD flags, DWORD *sent, WSAOVERLAPPED *overlapped,
                                 LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
    return send_message(provided_send, s, message, flags, sent, overlapped, routine);
}

// Windows builds this on the provider's function, which it may have from the hooked WSAIoctl. Redirecting a stand-in
// gives the same stand-in.
static int WINAPI hook_WSASendMsg(SOCKET s, WSAMSG *message, DWORD flags, DWORD *sent, WSAOVERLAPPED *overlapped,
                                  LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
    return send_message(exported_send, s, message, flags, sent, overlapped, routine);
}

static const struct {
    GUID id;
    void *provided;
    void (*replacement)(void);
} extensions[] = {
    {WSAID_CONNECTEX, &provided_connect, (void (*)(void))extension_connect},
    {WSAID_GETACCEPTEXSOCKADDRS, &provided_addresses, (void (*)(void))extension_addresses},
    {WSAID_WSARECVMSG, &provided_receive, (void (*)(void))extension_receive},
    {WSAID_WSASENDMSG, &provided_send, (void (*)(void))extension_send},
};

int socket_ioctl(SOCKET s, DWORD code, void *input, DWORD input_size, void *output, DWORD output_size, DWORD *returned,
                 WSAOVERLAPPED *overlapped, LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
    int result = WSAIoctl(s, code, input, input_size, output, output_size, returned, overlapped, routine);
    if (result != 0 || code != SIO_GET_EXTENSION_FUNCTION_POINTER)
        return result;
    for (size_t i = 0; i < ARRAYSIZE(extensions); i++) {
        size_t size = sizeof extensions[i].replacement;
        if (IsEqualGUID((const GUID *)input, &extensions[i].id)) {
            memcpy(extensions[i].provided, output, size);
            memcpy(output, &extensions[i].replacement, size);
        }
    }
    return result;
}

const struct hook extension_hooks[] = {
    HOOK("mswsock", GetAcceptExSockaddrs),
    HOOK("ws2_32", WSASendMsg),
    {0},
};
