// floor PORT: the least that a relay can do. Each packet goes on to the port of loopback that its first two bytes name.
#include "../gauge.h"

enum { BATCH = 64, BUFFER_BYTES = 4 << 20 };

int main(int count, char **arguments) {
    need(count == 2, "usage");
    struct sockaddr_in own = address_of("127.0.0.1", arguments[1]), to[BATCH];
    int s = socket(AF_INET, SOCK_DGRAM, 0);
    setsockopt(s, SOL_SOCKET, SO_RCVBUF, &(int){BUFFER_BYTES}, sizeof(int));
    setsockopt(s, SOL_SOCKET, SO_SNDBUF, &(int){BUFFER_BYTES}, sizeof(int));
    need(bind(s, (struct sockaddr *)&own, sizeof own) == 0, "bind");

    static char packets[BATCH][1500];
    struct iovec room[BATCH], bytes[BATCH];
    struct mmsghdr in[BATCH], out[BATCH];
    for (int i = 0; i < BATCH; i++) {
        to[i] = own;
        room[i] = bytes[i] = (struct iovec){packets[i], sizeof packets[i]};
        in[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &room[i], .msg_iovlen = 1}};
        out[i] = (struct mmsghdr){.msg_hdr = {&to[i], sizeof to[i], .msg_iov = &bytes[i], .msg_iovlen = 1}};
    }
    for (say_ready();;) {
        int received = recvmmsg(s, in, BATCH, MSG_WAITFORONE, NULL);
        for (int i = 0; i < received; i++) {
            memcpy(&to[i].sin_port, packets[i], sizeof to[i].sin_port);
            bytes[i].iov_len = in[i].msg_len;
        }
        if (received > 0)
            sendmmsg(s, out, (unsigned)received, 0);
    }
}
