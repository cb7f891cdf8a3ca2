// pingpong STYLE PORT [IP]: answers datagrams or, given an address, sends them there one after another and prints the
// median seconds of a round trip. STYLE is the way in which it waits.
#include "pingpong.h"

SOCKET s;
char datagram[DATAGRAM_BYTES];
struct sockaddr_in peer;

void receive(void) {
    need(recvfrom(s, datagram, sizeof datagram, 0, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) > 0,
         "recvfrom");
}

static void send_to_peer(void) {
    need(sendto(s, datagram, sizeof datagram, 0, (struct sockaddr *)&peer, sizeof peer) > 0, "sendto");
}

int main(int count, char **arguments) {
    need(count == 3 || count == 4, "usage");
    const struct style *style = styles;
    while (style->name && strcmp(style->name, arguments[1]) != 0)
        style++;
    need(style->name, "no such style");
    start_system();
    s = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in own = address_of("0.0.0.0", count == 3 ? arguments[2] : "0");
    need(bind(s, (struct sockaddr *)&own, sizeof own) == 0, "bind");
    if (count == 3) {
        for (say_ready();; send_to_peer())
            style->wait_and_receive();
    }
    static struct samples trips;
    peer = address_of(arguments[3], arguments[2]);
    for (double start = seconds(), sent = start; sent < start + 1;) {
        send_to_peer();
        style->wait_and_receive();
        double now = seconds();
        add_sample(&trips, now - sent);
        sent = now;
    }
    printf("%.9f\n", median(&trips));
    return 0;
}
