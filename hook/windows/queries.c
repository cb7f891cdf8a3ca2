#include "queries.h"

#include <string.h>

const struct hook *const query_tables[] = {name_hooks, adapter_hooks, route_hooks, ping_hooks, NULL};

enum holder find_holder(IN_ADDR address, char name[MEMBER_NAME_BYTES]) {
    uint32_t host = ntohl(address.s_addr);
    IN_ADDR own, netmask;
    if (host == ADDRESS_ANY || address_is_loopback(host) || !own_address(&own, &netmask) ||
        (address.s_addr ^ own.s_addr) & netmask.s_addr)
        return HOLDER_REAL;
    bool is_held;
    KEEPING_ERROR(is_held = member_peer(&member, host, name));
    if (address.s_addr == own.s_addr)
        return HOLDER_SELF;
    return is_held ? HOLDER_PEER : HOLDER_NOBODY;
}

bool ipv4_within(const struct sockaddr *address, size_t size, IN_ADDR *ipv4) {
    static const BYTE mapped[12] = {[10] = 0xFF, 0xFF};
    if (address && size >= sizeof(struct sockaddr_in) && address->sa_family == AF_INET) {
        *ipv4 = ((const struct sockaddr_in *)address)->sin_addr;
        return true;
    }
    if (!address || size < sizeof(struct sockaddr_in6) || address->sa_family != AF_INET6)
        return false;
    const BYTE *bytes = ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
    memcpy(ipv4, bytes + sizeof mapped, sizeof *ipv4);
    return memcmp(bytes, mapped, sizeof mapped) == 0;
}

void *room_after(void *buffer, ULONG size, ULONG ours, ULONG *rest) {
    *rest = buffer && size > ours ? size - ours : 0;
    return *rest ? (char *)buffer + ours : NULL;
}

DWORD lead_table(DWORD result, ULONG rest, void *table, ULONG *size, struct rows ours) {
    if (result == ERROR_INSUFFICIENT_BUFFER)
        *size = ours.bytes + rest;
    if (result != ERROR_SUCCESS || !table)
        return result;
    DWORD *count = table;
    *count = count[ours.bytes / sizeof *count] + ours.count; // before our rows overwrite the system's count
    memcpy(count + 1, ours.first, ours.bytes);
    return result;
}
