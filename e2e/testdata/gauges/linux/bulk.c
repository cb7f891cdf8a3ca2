// bulk ROLE PORT [IP]: one end of a TCP connection, which it listens for or, given an address, makes.
//
//   send       writes as fast as it can, with 100 small datagrams a second beside that
//   flood=N    sends N large datagrams a second, and nothing on the connection
//   receive    prints the stream's bits a second, and the median seconds that its messages and the datagrams took
//
// Each message and datagram begins with the time at which its sender handed it to the system.
#include "../gauge.h"

#include <poll.h>
#include <pthread.h>

enum { MESSAGE_BYTES = 16384, SMALL_BYTES = 128, LARGE_BYTES = 1200, WARM_UP_SECONDS = 4, SECONDS = 10 };

static int stream, udp;
static struct sockaddr_in peer;
static long datagram_rate = 100;
static size_t datagram_bytes = SMALL_BYTES;

static void *send_datagrams(void *unused) {
    double datagram[LARGE_BYTES / sizeof(double)] = {0}, start = seconds();
    for (long sent = 0;; poll(NULL, 0, 1)) {
        for (; (double)sent < ((*datagram = seconds()) - start) * (double)datagram_rate; sent++)
            sendto(udp, datagram, datagram_bytes, 0, (struct sockaddr *)&peer, sizeof peer);
    }
    return unused;
}

static void send_all(bool floods) {
    double message[MESSAGE_BYTES / sizeof(double)] = {0};
    pthread_t beside;
    need(pthread_create(&beside, NULL, send_datagrams, NULL) == 0, "pthread_create");
    if (floods)
        recv(stream, message, 1, 0);
    else
        do
            *message = seconds();
        while (send(stream, message, sizeof message, MSG_NOSIGNAL) > 0);
}

static void receive_all(void) {
    static struct samples waits, delays;
    double message[MESSAGE_BYTES / sizeof(double)], datagram = 0, start = seconds() + WARM_UP_SECONDS, bytes = 0;
    struct pollfd sockets[] = {{stream, POLLIN, 0}, {udp, POLLIN, 0}};
    for (size_t filled = 0; poll(sockets, 2, 100) >= 0 && seconds() < start + SECONDS;) {
        bool counts = seconds() >= start;
        if (sockets[0].revents) {
            ssize_t size = recv(stream, (char *)message + filled, sizeof message - filled, 0);
            need(size > 0, "the stream ended");
            bytes += counts ? (double)size : 0;
            if (!(filled = (filled + (size_t)size) % sizeof message) && counts)
                add_sample(&waits, seconds() - *message);
        }
        if (sockets[1].revents && recv(udp, &datagram, sizeof datagram, 0) > 0 && counts)
            add_sample(&delays, seconds() - datagram);
    }
    printf("%f %f %f\n", 8 * bytes / SECONDS, median(&waits), median(&delays));
}

int main(int count, char **arguments) {
    need(count == 3 || count == 4, "usage");
    struct sockaddr_in own = address_of("0.0.0.0", arguments[2]);
    udp = socket(AF_INET, SOCK_DGRAM, 0);
    stream = socket(AF_INET, SOCK_STREAM, 0);
    need(bind(udp, (struct sockaddr *)&own, sizeof own) == 0, "bind");
    if (count == 4) {
        peer = address_of(arguments[3], arguments[2]);
        need(connect(stream, (struct sockaddr *)&peer, sizeof peer) == 0, "connect");
    } else {
        need(bind(stream, (struct sockaddr *)&own, sizeof own) == 0 && listen(stream, 1) == 0, "listen");
        say_ready();
        need((stream = accept(stream, (struct sockaddr *)&peer, &(socklen_t){sizeof peer})) >= 0, "accept");
        peer.sin_port = own.sin_port;
    }
    const char *rate = strchr(arguments[1], '=');
    if (rate) {
        datagram_rate = strtol(rate + 1, NULL, 10);
        datagram_bytes = LARGE_BYTES;
    }
    if (strcmp(arguments[1], "receive") == 0)
        receive_all();
    else
        send_all(rate);
    return 0;
}
