// Datagrams and connections, in each of Winsock's ways of waiting.
#include "witness.h"

enum { WM_SOCKET = WM_USER + 1, ALL_EVENTS = FD_READ | FD_ACCEPT | FD_CONNECT | FD_CLOSE };

struct channel {
    SOCKET socket;
    WSAEVENT event;
    long pending; // events that were reported, and not yet waited for
    int connect_error;
};

static struct channel udp, listener, stream;
static struct channel *const channels[] = {&udp, &listener, &stream};

static int socket_error(const struct channel *channel) {
    int error = 0;
    getsockopt(channel->socket, SOL_SOCKET, SO_ERROR, (char *)&error, &(int){sizeof error});
    return error;
}

// Each await_ function returns when one of the events may have happened. For FD_CONNECT it has, with the error
// returned.
static int await_select_for(struct channel *channel, long events, struct timeval *timeout) {
    for (;; Sleep(1)) {
        fd_set ready = {1, {channel->socket}}, failed = ready;
        bool connecting = events == FD_CONNECT;
        if (select(0, connecting ? NULL : &ready, connecting ? &ready : NULL, &failed, timeout) != 0)
            return failed.fd_count ? socket_error(channel) : 0;
    }
}

static int await_select(struct channel *channel, long events) {
    return await_select_for(channel, events, NULL);
}

static int await_retry(struct channel *channel, long events) {
    Sleep(1);
    return events == FD_CONNECT ? await_select_for(channel, events, &(struct timeval){0}) : 0;
}

static int await_poll(struct channel *channel, long events) {
    WSAPOLLFD entry = {channel->socket, events == FD_CONNECT ? POLLWRNORM : POLLRDNORM, 0};
    WSAPoll(&entry, 1, -1);
    return entry.revents & (POLLERR | POLLHUP) ? socket_error(channel) : 0;
}

// FD_CLOSE is reported once, however much is left to read.
static int take(struct channel *channel, long events) {
    channel->pending &= ~events | FD_CLOSE;
    return channel->connect_error;
}

static int await_message(struct channel *channel, long events) {
    MSG message;
    while (!(channel->pending & events) && GetMessageA(&message, window, WM_SOCKET, WM_SOCKET) > 0)
        for (size_t i = 0; i < ARRAYSIZE(channels); i++) {
            if (channels[i]->socket != message.wParam)
                continue;
            channels[i]->pending |= WSAGETSELECTEVENT(message.lParam);
            if (WSAGETSELECTEVENT(message.lParam) == FD_CONNECT)
                channels[i]->connect_error = WSAGETSELECTERROR(message.lParam);
        }
    return take(channel, events);
}

static int await_event(struct channel *channel, long events) {
    WSANETWORKEVENTS seen;
    while (!(channel->pending & events) && WaitForSingleObject(channel->event, INFINITE) == WAIT_OBJECT_0 &&
           WSAEnumNetworkEvents(channel->socket, channel->event, &seen) == 0) {
        channel->pending |= seen.lNetworkEvents;
        if (seen.lNetworkEvents & FD_CONNECT)
            channel->connect_error = seen.iErrorCode[FD_CONNECT_BIT];
    }
    return take(channel, events);
}

static const struct style {
    const char *name;
    int (*await)(struct channel *channel, long events);
} styles[] =
    {
        {"blocking", NULL},      {"non-blocking", await_retry},     {"select", await_select},
        {"WSAPoll", await_poll}, {"WSAAsyncSelect", await_message}, {"WSAEventSelect", await_event},
},
  *style = styles;

static void await(struct channel *channel, long events) {
    if (style->await)
        style->await(channel, events);
}

static bool must_retry(bool failed) {
    return failed && WSAGetLastError() == WSAEWOULDBLOCK;
}

static bool report(bool succeeded) {
    if (succeeded)
        printf("ok");
    else
        printf("error %d", WSAGetLastError());
    return succeeded;
}

static void print_address(const char *label, struct sockaddr_in address) {
    printf(" %s %s:%d", label, inet_ntoa(address.sin_addr), ntohs(address.sin_port));
}

static void adopt(struct channel *channel, SOCKET s) {
    if (channel->event) {
        closesocket(channel->socket);
        WSACloseEvent(channel->event);
    }
    // Messages for the closed socket must not be taken for those of a later one with the same handle.
    for (MSG message; channel == &stream && PeekMessageA(&message, window, WM_SOCKET, WM_SOCKET, PM_REMOVE);)
        if (message.wParam == listener.socket)
            listener.pending |= WSAGETSELECTEVENT(message.lParam);
    *channel = (struct channel){.socket = s, .event = WSACreateEvent()};
    if (style->await == await_message)
        WSAAsyncSelect(s, window, WM_SOCKET, ALL_EVENTS);
    else if (style->await == await_event)
        WSAEventSelect(s, channel->event, ALL_EVENTS);
    else if (style->await)
        ioctlsocket(s, (long)FIONBIO, &(u_long){1});
}

static bool open_bound(struct channel *channel, int type, const char *local) {
    adopt(channel, socket(AF_INET, type, 0));
    struct sockaddr_in address = parse_address(local);
    return bind(channel->socket, (struct sockaddr *)&address, sizeof address) == 0;
}

static void run_style(const char *name) {
    for (size_t i = 0; i < ARRAYSIZE(styles); i++)
        if (strcmp(styles[i].name, name) == 0)
            style = &styles[i];
    printf("%s", style->name);
}

// Ends Winsock as a game does that has lost count of its start-ups, and starts it again.
static void run_restart(const char *unused) {
    (void)unused;
    int count = 0;
    while (WSACleanup() == 0)
        count++;
    printf("%d undone, then error %d; ", count, WSAGetLastError());
    report(WSAStartup(MAKEWORD(2, 2), &(WSADATA){0}) == 0);
}

static void run_udp(const char *local) {
    report(open_bound(&udp, SOCK_DGRAM, local) &&
           setsockopt(udp.socket, SOL_SOCKET, SO_BROADCAST, (char *)&(BOOL){TRUE}, sizeof(BOOL)) == 0);
}

// The datagram holds its destination, which tells it from a stray copy of an earlier one.
static void run_sendto(const char *to) {
    struct sockaddr_in address = parse_address(to);
    int size = (int)strlen(to);
    report(sendto(udp.socket, to, size, 0, (struct sockaddr *)&address, sizeof address) == size);
}

static void run_recvfrom(const char *how) {
    int capacity = strcmp(how, "short") == 0 ? 4 : 63;
    char data[64] = "";
    struct sockaddr_in from = {0};
    int size;
    do {
        await(&udp, FD_READ);
        size = recvfrom(udp.socket, data, capacity, 0, (struct sockaddr *)&from, &(int){sizeof from});
    } while (must_retry(size < 0));
    report(size >= 0);
    printf(" '%s'", data);
    print_address("from", from);
}

static void run_listen(const char *local) {
    report(open_bound(&listener, SOCK_STREAM, local) && listen(listener.socket, 1) == 0);
}

static void run_tcp(const char *local) {
    report(open_bound(&stream, SOCK_STREAM, local));
}

static void run_connect(const char *to) {
    struct sockaddr_in address = parse_address(to);
    int error = connect(stream.socket, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : WSAGetLastError();
    if (error == WSAEWOULDBLOCK) {
        printf("pending, then ");
        error = style->await(&stream, FD_CONNECT);
    }
    WSASetLastError(error);
    report(!error);
}

static void run_accept(const char *unused) {
    (void)unused;
    struct sockaddr_in from = {0};
    SOCKET accepted;
    do {
        await(&listener, FD_ACCEPT);
        accepted = accept(listener.socket, (struct sockaddr *)&from, &(int){sizeof from});
    } while (must_retry(accepted == INVALID_SOCKET));
    report(accepted != INVALID_SOCKET);
    print_address("from", from);
    adopt(&stream, accepted);
}

static void run_ends(const char *which) {
    SOCKET s = strcmp(which, "udp") == 0 ? udp.socket : stream.socket;
    struct sockaddr_in local = {0}, peer = {0};
    getsockname(s, (struct sockaddr *)&local, &(int){sizeof local});
    report(getpeername(s, (struct sockaddr *)&peer, &(int){sizeof peer}) == 0);
    print_address("local", local);
    print_address("peer", peer);
}

// Sends the text and then closes this direction.
static void run_say(const char *text) {
    int size = (int)strlen(text);
    report(send(stream.socket, text, size, 0) == size && shutdown(stream.socket, SD_SEND) == 0);
}

// Reads until the other side has closed its direction.
static void run_hear(const char *unused) {
    (void)unused;
    char data[64] = "";
    int total = 0, size;
    do {
        await(&stream, FD_READ | FD_CLOSE);
        size = recv(stream.socket, data + total, (int)sizeof data - 1 - total, 0);
        total += size > 0 ? size : 0;
    } while (size > 0 || must_retry(size < 0));
    report(size == 0);
    printf(" '%s'", data);
}

const struct command socket_commands[] = {
    {"style", run_style},
    {"udp", run_udp},
    {"sendto", run_sendto},
    {"recvfrom", run_recvfrom},
    {"listen", run_listen},
    {"tcp", run_tcp},
    {"connect", run_connect},
    {"accept", run_accept},
    {"ends", run_ends},
    {"say", run_say},
    {"hear", run_hear},
    {"restart", run_restart},
    {0},
};
