// The DLL's start and end.
#include "config.h"

#include <stdlib.h>

struct member member;
static DWORD hook_thread_id;

bool is_hook_thread(void) {
    return GetCurrentThreadId() == hook_thread_id;
}

bool own_address(IN_ADDR *address, IN_ADDR *netmask) {
    uint32_t host = 0, mask = 0;
    bool known;
    KEEPING_ERROR(known = !is_hook_thread() && calls_own_address(&member, &host, &mask));
    address->s_addr = htonl(host);
    netmask->s_addr = htonl(mask);
    return known;
}

static DWORD WINAPI hook_thread(void *unused) {
    (void)unused;
    // A game's busy loop must not delay its own packets. The thread sleeps whenever there are none.
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST);
    bool running = os_start_sockets();
    os_lock();
    if (!running)
        log_line("cannot start Winsock: %s", os_error());
    while (running)
        running = member_turn(&member);
    os_unlock();
    return 0;
}

// By DLL_PROCESS_DETACH the hook's thread has been killed, so this is the last chance to send what the game has sent.
static void WINAPI hook_ExitProcess(UINT status) {
    member_leave(&member);
    ExitProcess(status);
}

static const struct hook process_hooks[] = {HOOK("kernel32", ExitProcess), {0}};
static const struct hook *const process_tables[] = {process_hooks, NULL};

// This runs under the loader lock, so it loads nothing and waits for nothing.
static bool start(HMODULE self) {
    // Other modules will point into this one, so it must never be unloaded.
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (void *)self, &self);
    os_init(_wgetenv(L"LANYARD_LOG"));
    struct settings settings;
    load_settings(self, &settings);
    if (!settings.enabled) {
        log_event(LOG_INFO, "RELAY STATE", "", "Disabled");
        return false;
    }
    LARGE_INTEGER seed;
    QueryPerformanceCounter(&seed);
    member_init(&member, &settings, seed.LowPart ^ GetCurrentProcessId());

    HANDLE thread = CreateThread(NULL, 0, hook_thread, NULL, 0, &hook_thread_id);
    if (!thread) {
        log_line("cannot start a thread: error %lu", GetLastError());
        return false;
    }
    CloseHandle(thread);
    patch_process(self, (const struct hook *const *const[]){socket_tables, query_tables, process_tables, NULL});
    return true;
}

// A game may load several copies of the hook: proxies, a plugin and an injected one. The first that has a network to
// join leaves a mark, and the rest only forward their exports. The loader lock keeps them from racing.
static void start_once(HMODULE self) {
    char name[32];
    snprintf(name, sizeof name, "lanyard-hook-%lu", GetCurrentProcessId());
    SetLastError(ERROR_SUCCESS);
    HANDLE mark = CreateEventA(NULL, TRUE, FALSE, name);
    bool started = GetLastError() != ERROR_ALREADY_EXISTS && start(self);
    if (mark && !started)
        CloseHandle(mark);
}

// Whatever goes wrong is logged, and the game runs on without the virtual LAN.
BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    (void)reserved;
    if (reason == DLL_PROCESS_ATTACH)
        KEEPING_ERROR(start_once(self));
    return TRUE;
}
