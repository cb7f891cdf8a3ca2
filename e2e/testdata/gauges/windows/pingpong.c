#include "../pingpong.h"

void start_system(void) {
    WSADATA data;
    need(WSAStartup(MAKEWORD(2, 2), &data) == 0, "WSAStartup");
}

static void by_select(void) {
    select(0, &(fd_set){1, {s}}, NULL, NULL, NULL);
    receive();
}

static void by_event(void) {
    static HANDLE event;
    if (!event) {
        event = CreateEventA(NULL, FALSE, FALSE, NULL);
        need(WSAEventSelect(s, event, FD_READ) == 0, "WSAEventSelect");
    }
    WaitForSingleObject(event, INFINITE);
    receive();
}

static void by_completion_port(void) {
    static HANDLE port;
    if (!port)
        port = CreateIoCompletionPort((HANDLE)s, NULL, 0, 0);
    OVERLAPPED overlapped = {0}, *done;
    DWORD size, flags = 0;
    int peer_size = sizeof peer;
    WSABUF buffer = {sizeof datagram, datagram};
    WSARecvFrom(s, &buffer, 1, NULL, &flags, (struct sockaddr *)&peer, &peer_size, &overlapped, NULL);
    need(GetQueuedCompletionStatus(port, &size, &(ULONG_PTR){0}, &done, INFINITE), "GetQueuedCompletionStatus");
}

const struct style styles[] = {
    {"blocking", receive}, {"select", by_select}, {"event", by_event}, {"completion", by_completion_port}, {0}};
