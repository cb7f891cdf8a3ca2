// A stand-in for a game, which makes one socket call for each line of its input and answers with one line.
// A line is `COMMAND [SOCKET [WORD [ADDRESS:PORT]]]`, with `-` for a word that is not needed. A failure is `error N`,
// with Winsock's number for it on every system.
#include "probe.h"

#include <sys/time.h>

SOCKET s;
char word[256], data[65536];
union address target, address;
socklen_t target_size, address_size;

unsigned long number(void) {
    return strtoul(word, NULL, 10);
}

bool succeeded(int result) {
    if (result < 0)
        printf("error %d", winsock_number(socket_error()));
    return result >= 0;
}

void report(int result) {
    if (succeeded(result))
        printf("ok");
}

void print_address(const void *any) {
    if (print_other_address(any))
        return;
    union address shown = {0};
    memcpy(&shown.v4, any, sizeof shown.v4);
    if (shown.v4.sin_family == AF_INET6) {
        memcpy(&shown.v4.sin_addr, ((const struct sockaddr_in6 *)any)->sin6_addr.s6_addr + 12, sizeof(struct in_addr));
        printf("mapped/");
    }
    printf("%s:%d", inet_ntoa(shown.v4.sin_addr), ntohs(shown.v4.sin_port));
}

void report_address(int result) {
    if (succeeded(result))
        print_address(&address);
}

static void create(int family, int type) {
    s = socket(family, type, 0);
    if (family == AF_INET6)
        setsockopt(s, IPPROTO_IPV6, IPV6_V6ONLY, (char *)&(int){0}, sizeof(int));
    if (type == SOCK_DGRAM) {
        setsockopt(s, SOL_SOCKET, SO_BROADCAST, (char *)&(int){1}, sizeof(int));
        setsockopt(s, SOL_SOCKET, SO_RCVBUF, (char *)&(int){1 << 20}, sizeof(int));
    }
    printf("%d", (int)s);
}

static void do_udp(void) {
    create(AF_INET, SOCK_DGRAM);
}

static void do_tcp(void) {
    create(AF_INET, SOCK_STREAM);
}

static void do_udp6(void) {
    create(AF_INET6, SOCK_DGRAM);
}

static void do_tcp6(void) {
    create(AF_INET6, SOCK_STREAM);
}

static void do_bind(void) {
    report(bind(s, &target.any, target_size));
}

static void do_listen(void) {
    report(listen(s, SOMAXCONN));
}

static void do_accept(void) {
    SOCKET accepted = accept(s, &address.any, &address_size);
    if (accepted != INVALID_SOCKET)
        printf("%d ", (int)accepted);
    report_address((int)accepted);
}

static void do_connect(void) {
    report(connect(s, &target.any, target_size));
}

static void do_send(void) {
    report((int)send(s, word, (data_size)strlen(word), 0));
}

static void do_recv(void) {
    int size = receive();
    if (succeeded(size))
        printf("%.*s", size ? size : 3, size ? data : "EOF");
}

static void do_sendto(void) {
    report(send_word());
}

static void do_recvfrom(void) {
    int size = receive_from();
    if (size >= 0)
        printf("%.*s from ", size, data);
    report_address(size);
}

static void do_shutdown(void) {
    report(shutdown(s, SHUT_WR));
}

static void do_FIONREAD(void) {
    u_long size = 0;
    if (succeeded(ioctlsocket(s, FIONREAD, &size)))
        printf("%lu", size);
}

// Waits by WORD, which is poll or select, for at most so long or else for ever. Returns whether the socket is ready.
static int await(bool writes, int timeout_ms) {
    if (strcmp(word, "poll") == 0)
        return poll(&(struct pollfd){s, writes ? POLLWRNORM : POLLRDNORM, 0}, 1, timeout_ms);
    fd_set wanted, failed;
    FD_ZERO(&wanted);
    FD_SET(s, &wanted);
    failed = wanted;
    struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    return select((int)s + 1, writes ? NULL : &wanted, writes ? &wanted : NULL, &failed,
                  timeout_ms < 0 ? NULL : &timeout);
}

// Says whether there is something to receive, as 1 or 0.
static void do_waiting(void) {
    printf("%d", await(false, 0));
}

static void do_await_readable(void) {
    report(await(false, -1));
}

// Connects without blocking, and learns the result once the socket is writable.
static void do_connect_and_wait(void) {
    ioctlsocket(s, (long)FIONBIO, &(u_long){1});
    int error = connect(s, &target.any, target_size) ? socket_error() : 0;
    if (error == CONNECTING) {
        await(true, -1);
        getsockopt(s, SOL_SOCKET, SO_ERROR, (char *)&error, &(socklen_t){sizeof error});
    }
    set_socket_error(error);
    report(error ? -1 : 0);
}

// Starts to connect, and does not wait.
static void do_start_connecting(void) {
    ioctlsocket(s, (long)FIONBIO, &(u_long){1});
    report(connect(s, &target.any, target_size) == 0 || socket_error() == CONNECTING ? 0 : -1);
}

static _Atomic int binders, next_binder, bound;

static void bind_with_the_others(void) {
    struct sockaddr_in local = target.v4;
    local.sin_port = htons((uint16_t)(ntohs(local.sin_port) + next_binder++ / 2));
    while (next_binder < binders)
        yield();
    SOCKET own = socket(AF_INET, SOCK_DGRAM, 0);
    bound += bind(own, (struct sockaddr *)&local, sizeof local) == 0;
}

// Has WORD threads bind at once, two of them to each port from the given one up, and says how many succeeded.
static void do_bind_at_once(void) {
    binders = (int)number();
    next_binder = bound = 0;
    run_threads(binders, bind_with_the_others);
    printf("%d", bound);
}

static void do_close(void) {
    report(closesocket(s));
}

static void do_reset(void) {
    setsockopt(s, SOL_SOCKET, SO_LINGER, (char *)&(struct linger){1, 0}, sizeof(struct linger));
    do_close();
}

static void do_getsockname(void) {
    report_address(getsockname(s, &address.any, &address_size));
}

static void do_getpeername(void) {
    report_address(getpeername(s, &address.any, &address_size));
}

// Sends WORD numbered datagrams as fast as it can.
static void do_burst(void) {
    int result = 0;
    for (uint32_t i = 0; i < number() && result >= 0; i++)
        result = (int)sendto(s, (char *)&i, sizeof i, 0, &target.any, target_size);
    report(result);
}

// Says how many of WORD numbered datagrams came in order.
static void do_count(void) {
    unsigned long count = 0;
    uint32_t got;
    while (count < number() && recv(s, (char *)&got, sizeof got, 0) == sizeof got && got == count)
        count++;
    printf("%lu", count);
}

// The period is prime, so that no lost or repeated buffer goes unnoticed.
static char pattern(unsigned long offset) {
    return (char)(offset % 251);
}

// Sends WORD times 64 KiB of the pattern.
static void do_pour(void) {
    int result = 0;
    for (unsigned long i = 0, offset = 0; i < number() && result >= 0; i++) {
        for (size_t j = 0; j < sizeof data; j++)
            data[j] = pattern(offset++);
        result = (int)send(s, data, sizeof data, 0);
    }
    report(result);
}

// Reads to the end, and says how many bytes kept to the pattern.
static void do_drain(void) {
    unsigned long offset = 0, good = 0;
    int size;
    while ((size = receive()) > 0)
        for (int i = 0; i < size; i++)
            good += data[i] == pattern(offset++);
    printf("%lu of %lu then ", good, offset);
    report(size);
}

static long milliseconds(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec % 1000000 * 1000 + now.tv_usec / 1000;
}

// Reads the next WORD times 64 KiB of the pattern, and says how many bytes kept to it, and the longest wait for any.
static void do_take(void) {
    static unsigned long offset;
    unsigned long good = 0, end = offset + number() * (unsigned long)sizeof data;
    long longest = 0;
    for (int size = 1; offset < end && size > 0;) {
        long start = milliseconds();
        size = (int)recv(s, data, (data_size)(end - offset < sizeof data ? end - offset : sizeof data), 0);
        long waited = milliseconds() - start;
        longest = waited > longest ? waited : longest;
        for (int i = 0; i < size; i++)
            good += data[i] == pattern(offset++);
    }
    printf("%lu after a pause of %ld ms", good, longest);
}

// Sends a datagram with WORD bytes of the pattern.
static void do_send_pattern(void) {
    for (unsigned long i = 0; i < number(); i++)
        data[i] = pattern(i);
    report((int)sendto(s, data, (data_size)number(), 0, &target.any, target_size));
}

// Says how many bytes of the next datagram kept to the pattern.
static void do_recv_pattern(void) {
    int size = receive(), good = 0;
    for (int i = 0; i < size; i++)
        good += data[i] == pattern((unsigned long)i);
    printf("%d of %d", good, size);
}

// Sends WORD datagrams, about one each millisecond.
static void do_trickle(void) {
    int result = 0;
    for (unsigned long i = 0; i < number() && result >= 0; i++) {
        result = send_word();
        await(false, 1);
    }
    report(result);
}

// Says how many of WORD datagrams come before a long silence.
static void do_tally(void) {
    unsigned long count = 0;
    while (count < number() && await(false, 10000) > 0 && receive() > 0)
        count++;
    printf("%lu", count);
}

static void do_exit(void) {
    exit((int)number());
}

static void do__exit(void) {
    _exit((int)number());
}

static const struct command commands[] = {
    COMMAND(udp),
    COMMAND(tcp),
    COMMAND(udp6),
    COMMAND(tcp6),
    COMMAND(bind),
    COMMAND(listen),
    COMMAND(accept),
    COMMAND(connect),
    COMMAND(connect_and_wait),
    COMMAND(start_connecting),
    COMMAND(await_readable),
    COMMAND(FIONREAD),
    COMMAND(bind_at_once),
    COMMAND(send),
    COMMAND(recv),
    COMMAND(sendto),
    COMMAND(recvfrom),
    COMMAND(shutdown),
    COMMAND(close),
    COMMAND(waiting),
    COMMAND(reset),
    COMMAND(getsockname),
    COMMAND(getpeername),
    COMMAND(burst),
    COMMAND(count),
    COMMAND(pour),
    COMMAND(drain),
    COMMAND(take),
    COMMAND(send_pattern),
    COMMAND(recv_pattern),
    COMMAND(trickle),
    COMMAND(tally),
    COMMAND(exit),
    COMMAND(_exit),
    {0},
};

static void run(const struct command *family, const char *name) {
    for (const struct command *command = family; command->name; command++)
        if (strcmp(name, command->name) == 0)
            command->run();
}

static const char *next_word(char *line) {
    const char *found = strtok(line, " :\n");
    return found ? found : "0";
}

static void parse_target(const char *host, uint16_t port) {
    if (parse_other_target(host, port))
        return;
    const char *after_prefix = strchr(host, '/');
    struct in_addr ip = {.s_addr = inet_addr(after_prefix ? after_prefix + 1 : host)};
    target.v4 = (struct sockaddr_in){AF_INET, htons(port), .sin_addr = ip};
    target_size = sizeof target.v4;
    if (after_prefix) {
        target.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        target_size = sizeof target.v6;
        memset(target.v6.sin6_addr.s6_addr + 10, ip.s_addr ? 0xFF : 0, 2); // the wildcard is ::
        memcpy(target.v6.sin6_addr.s6_addr + 12, &ip, sizeof ip);
    }
}

int main(void) {
    start_system();
    for (char line[512]; fgets(line, sizeof line, stdin);) {
        const char *name = next_word(line);
        s = (SOCKET)strtoul(next_word(NULL), NULL, 10);
        snprintf(word, sizeof word, "%s", next_word(NULL));
        const char *host = next_word(NULL);
        parse_target(host, (uint16_t)strtoul(next_word(NULL), NULL, 10));
        address_size = room_for_address();
        memset(&address, 0, sizeof address);
        run(commands, name);
        run(option_commands, name);
        for (const struct command *const *family = system_families; *family; family++)
            run(*family, name);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
