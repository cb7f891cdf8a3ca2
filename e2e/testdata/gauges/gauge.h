// What the benchmarks' programs share.
#pragma once

#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <sys/socket.h>
#include <time.h>
#endif

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void need(bool holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static inline void say_ready(void) {
    puts("ready");
    fflush(stdout);
}

static inline struct sockaddr_in address_of(const char *ip, const char *port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)strtol(port, NULL, 10)), .sin_addr.s_addr = inet_addr(ip)};
}

// Every process on the machine has the same clock.
static inline double seconds(void) {
#ifdef _WIN32
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
#endif
}

struct samples {
    size_t count;
    double all[1 << 18];
};

static inline void add_sample(struct samples *samples, double value) {
    if (samples->count < sizeof samples->all / sizeof *samples->all)
        samples->all[samples->count++] = value;
}

static inline int compare_samples(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// It is 0 if there are none.
static inline double median(struct samples *samples) {
    qsort(samples->all, samples->count, sizeof *samples->all, compare_samples);
    return samples->all[samples->count / 2];
}
