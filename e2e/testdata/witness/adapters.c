// Interfaces and routes. An interface is told by its address.
#include "witness.h"

#include <iphlpapi.h>
#include <stdlib.h>

// Asks for a table's size, and then for the table in a buffer of just that size. The witness ends if either fails.
#define FETCH(call, table, sorted)                                                                                     \
    do {                                                                                                               \
        ULONG size = 0;                                                                                                \
        if (call(NULL, &size, sorted) != ERROR_INSUFFICIENT_BUFFER)                                                    \
            abort();                                                                                                   \
        (table) = malloc(size);                                                                                        \
        if (!(table) || call(table, &size, sorted) != NO_ERROR)                                                        \
            abort();                                                                                                   \
    } while (0)

static DWORD address_of(DWORD index) {
    MIB_IPADDRTABLE *table;
    FETCH(GetIpAddrTable, table, FALSE);
    DWORD address = INADDR_ANY;
    for (DWORD i = 0; i < table->dwNumEntries; i++)
        if (table->table[i].dwIndex == index)
            address = table->table[i].dwAddr;
    free(table);
    return address;
}

static void print_route(const MIB_IPFORWARDROW *route) {
    printf("%s/%d", dotted(route->dwForwardDest), __builtin_popcountl(route->dwForwardMask));
    printf(" on %s type %lu; ", dotted(address_of(route->dwForwardIfIndex)), route->dwForwardType);
}

static void run_route_to(const char *text) {
    struct sockaddr_in to = parse_address(text);
    DWORD index = 0, index_ex = 0;
    MIB_IPFORWARDROW route = {0};
    DWORD error = GetBestInterface(to.sin_addr.s_addr, &index) | GetBestInterfaceEx((struct sockaddr *)&to, &index_ex) |
                  GetBestRoute(to.sin_addr.s_addr, 0, &route);
    printf("error %lu; best %s; ", error, dotted(address_of(index)));
    printf("ex %s; ", dotted(address_of(index_ex)));
    print_route(&route);
}

// Lists the routes to one destination, and checks the order of them all.
static void run_routes(const char *text) {
    MIB_IPFORWARDTABLE *table;
    FETCH(GetIpForwardTable, table, TRUE);
    const MIB_IPFORWARDROW *routes = table->table;
    for (DWORD i = 0; i < table->dwNumEntries; i++) {
        if (i && ntohl(routes[i - 1].dwForwardDest) > ntohl(routes[i].dwForwardDest))
            printf("out of order; ");
        if (routes[i].dwForwardDest == inet_addr(text))
            print_route(&routes[i]);
    }
    free(table);
}

static void print_interface(const MIB_IFROW *row) {
    printf("type %lu mtu %lu mac %lu status %lu %lu; ", row->dwType, row->dwMtu, row->dwPhysAddrLen, row->dwAdminStatus,
           row->dwOperStatus);
}

static void run_interface(const char *text) {
    MIB_IFTABLE *table;
    FETCH(GetIfTable, table, FALSE);
    DWORD count = 0;
    GetNumberOfInterfaces(&count);
    printf("%lu listed, %lu counted; ", table->dwNumEntries, count);
    const MIB_IFROW *rows = table->table;
    for (DWORD i = 0; i < table->dwNumEntries; i++) {
        MIB_IFROW entry = {.dwIndex = rows[i].dwIndex};
        if (address_of(entry.dwIndex) != inet_addr(text))
            continue;
        print_interface(&rows[i]);
        printf("entry %lu ", GetIfEntry(&entry));
        print_interface(&entry);
    }
    free(table);
}

static void run_first_interface(const char *unused) {
    (void)unused;
    MIB_IFTABLE *table;
    FETCH(GetIfTable, table, TRUE);
    printf("%s", dotted(address_of(table->table[0].dwIndex)));
    free(table);
}

const struct command adapter_commands[] = {
    {"route_to", run_route_to},
    {"routes", run_routes},
    {"interface", run_interface},
    {"first_interface", run_first_interface},
    {0},
};
