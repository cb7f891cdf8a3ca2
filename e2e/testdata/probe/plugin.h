#pragma once

#include <winsock2.h>

typedef int(WINAPI *sendto_call)(SOCKET, const char *, int, int, const struct sockaddr *, int);
typedef int(WINAPI *recvfrom_call)(SOCKET, char *, int, int, struct sockaddr *, int *);

struct calls {
    sendto_call sendto;
    recvfrom_call recvfrom;
};

// Gives the functions that the plugin's import table holds.
void plugin_calls(struct calls *calls);
