// Hooks of name look-ups. The computer's own name is swapped for the virtual address in dotted form, so the system
// still builds the answer and the game frees it as usual.
#include "hook.h"

#include <string.h>

enum { MAX_NAME = 256 };

// Winsock takes the empty name for the computer's own.
static bool is_own_name(const char *name) {
    char own[MAX_NAME];
    return !*name || (gethostname(own, sizeof own) == 0 && _stricmp(name, own) == 0) ||
           (GetComputerNameA(own, &(DWORD){sizeof own}) && _stricmp(name, own) == 0);
}

static bool resolve_own_name(const char *name, int family, char dotted[MAX_DOTTED]) {
    bool is_own;
    KEEPING_ERROR(is_own = name && (family == AF_INET || family == AF_UNSPEC) && is_own_name(name));
    IN_ADDR address, netmask;
    if (!is_own || !own_address(&address, &netmask))
        return false;
    dotted_form(address, dotted);
    return true;
}

static struct hostent *WINAPI hook_gethostbyname(const char *name) {
    char dotted[MAX_DOTTED];
    if (!resolve_own_name(name ? name : "", AF_INET, dotted))
        return gethostbyname(name);
    // Some games look the answer's name up again. Every thread writes the same bytes here.
    static char own[MAX_NAME];
    gethostname(own, sizeof own);
    struct hostent *answer = gethostbyname(dotted);
    if (answer)
        answer->h_name = own;
    return answer;
}

static int WINAPI hook_getaddrinfo(const char *name, const char *service, const ADDRINFOA *hints, ADDRINFOA **answer) {
    char dotted[MAX_DOTTED];
    if (resolve_own_name(name, hints ? hints->ai_family : AF_UNSPEC, dotted))
        name = dotted;
    return getaddrinfo(name, service, hints, answer);
}

static int WINAPI hook_GetAddrInfoW(const wchar_t *name, const wchar_t *service, const ADDRINFOW *hints,
                                    ADDRINFOW **answer) {
    char narrow[MAX_NAME], dotted[MAX_DOTTED];
    wchar_t wide[MAX_DOTTED];
    bool converted;
    KEEPING_ERROR(converted = name && WideCharToMultiByte(CP_ACP, 0, name, -1, narrow, sizeof narrow, NULL, NULL));
    if (converted && resolve_own_name(narrow, hints ? hints->ai_family : AF_UNSPEC, dotted) &&
        MultiByteToWideChar(CP_ACP, 0, dotted, -1, wide, ARRAYSIZE(wide)))
        name = wide;
    return GetAddrInfoW(name, service, hints, answer);
}

const struct hook name_hooks[] = {
    HOOK("ws2_32", gethostbyname),
    HOOK("ws2_32", getaddrinfo),
    HOOK("ws2_32", GetAddrInfoW),
    {0},
};

extern const struct hook adapter_hooks[];
const struct hook *const query_tables[] = {name_hooks, adapter_hooks, NULL};
