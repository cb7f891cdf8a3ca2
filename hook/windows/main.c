// The DLL's start and end.
#include "hook.h"

#include "../core/log.h"

#include <stdlib.h>
#include <string.h>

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

// Returns a variable as UTF-8, which is never freed, or NULL.
static const char *lookup(const char *name) {
    wchar_t wide_name[64];
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, ARRAYSIZE(wide_name));
    const wchar_t *wide = _wgetenv(wide_name);
    if ((!wide || !*wide) && strcmp(name, "LANYARD_NAME") == 0)
        wide = _wgetenv(L"USERNAME");
    int size = wide ? WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL) : 0;
    char *value = size ? malloc((size_t)size) : NULL;
    if (value)
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, value, size, NULL, NULL);
    return value;
}

// This runs under the loader lock, so it loads nothing and waits for nothing.
static void start(HMODULE self) {
    os_init(_wgetenv(L"LANYARD_LOG"));
    struct settings settings;
    if (!settings_read(&settings, lookup))
        return;
    LARGE_INTEGER seed;
    QueryPerformanceCounter(&seed);
    member_init(&member, &settings, seed.LowPart ^ GetCurrentProcessId());

    HANDLE thread = CreateThread(NULL, 0, hook_thread, NULL, 0, &hook_thread_id);
    if (!thread) {
        log_line("cannot start a thread: error %lu", GetLastError());
        return;
    }
    CloseHandle(thread);
    // Other modules will point into this one, so it must never be unloaded.
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (void *)self, &self);
    patch_process(self, (const struct hook *const *const[]){socket_tables, query_tables, process_tables, NULL});
}

// Whatever goes wrong is logged, and the game runs on without the virtual LAN.
BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    (void)reserved;
    if (reason == DLL_PROCESS_ATTACH)
        start(self);
    return TRUE;
}
