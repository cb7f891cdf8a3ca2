#include "../pingpong.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

void start_system(void) {
}

static void by_select(void) {
    fd_set set;
    FD_ZERO(&set);
    FD_SET(s, &set);
    select(s + 1, &set, NULL, NULL, NULL);
    receive();
}

static void by_poll(void) {
    poll(&(struct pollfd){s, POLLIN, 0}, 1, -1);
    receive();
}

static void by_epoll(void) {
    static int set;
    struct epoll_event event = {.events = EPOLLIN};
    if (!set) {
        set = epoll_create1(0);
        need(epoll_ctl(set, EPOLL_CTL_ADD, s, &event) == 0, "epoll_ctl");
    }
    epoll_wait(set, &event, 1, -1);
    receive();
}

const struct style styles[] = {
    {"blocking", receive}, {"select", by_select}, {"poll", by_poll}, {"epoll", by_epoll}, {0}};
