// Redirects calls to the hooks, without changing any code. Two kinds of table are patched:
//
//  - the export tables of the system's DLLs, where every later look-up ends: the imports of a module that is yet to
//    load, delayed imports and GetProcAddress, by name, by ordinal or through a forwarder;
//  - the import tables of the modules that are loaded already. Slots are matched by the address that they hold, so it
//    does not matter how they were named.
#include "hook.h"

#include "../core/log.h"

#include <string.h>
#include <tlhelp32.h>

enum { MAX_HOOKS = 128 };

struct patch {
    const struct hook *hook;
    HMODULE module;
    uintptr_t original;
};

static void *at(HMODULE module, size_t rva) {
    return (char *)module + rva;
}

static void *directory(HMODULE module, int index) {
    const IMAGE_NT_HEADERS *headers = at(module, (size_t)((const IMAGE_DOS_HEADER *)module)->e_lfanew);
    if (headers->OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR_MAGIC) // a .NET assembly of the other bitness
        return NULL;
    DWORD rva = headers->OptionalHeader.DataDirectory[index].VirtualAddress;
    return rva ? at(module, rva) : NULL;
}

static bool overwrite(void *slot, const void *value, size_t size) {
    // A table may share its page with code that another thread is running.
    MEMORY_BASIC_INFORMATION page;
    DWORD executable = PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY, was;
    if (!VirtualQuery(slot, &page, sizeof page) ||
        !VirtualProtect(slot, size, page.Protect & executable ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE, &was))
        return false;
    memcpy(slot, value, size);
    return VirtualProtect(slot, size, was, &was);
}

#ifdef _WIN64
static void *allocate_above(uintptr_t base, size_t size) {
    enum { GRANULARITY = 0x10000 };
    MEMORY_BASIC_INFORMATION region;
    for (uintptr_t next = base; next - base < UINT32_MAX - GRANULARITY;) {
        if (!VirtualQuery((void *)next, &region, sizeof region))
            break;
        void *memory = NULL;
        if (region.State == MEM_FREE)
            memory = VirtualAlloc((void *)next, size, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READ);
        if (memory)
            return memory;
        next = (next + region.RegionSize + GRANULARITY - 1) / GRANULARITY * GRANULARITY;
    }
    return NULL;
}

// An export is a 32-bit offset from its module, so it leads to a jump that is placed within that reach.
static uintptr_t within_reach(HMODULE module, uintptr_t target) {
    enum { JUMP_SIZE = 16 };
    static uint8_t *next;
    if ((uintptr_t)next - (uintptr_t)module > UINT32_MAX)
        next = allocate_above((uintptr_t)module, (size_t)MAX_HOOKS * JUMP_SIZE);
    uint8_t jump[JUMP_SIZE] = {0xFF, 0x25}; // jmp [rip+0], followed by the address
    memcpy(jump + 6, &target, sizeof target);
    if (!next || !overwrite(next, jump, sizeof jump))
        return 0;
    FlushInstructionCache(GetCurrentProcess(), next, sizeof jump);
    next += JUMP_SIZE;
    return (uintptr_t)next - JUMP_SIZE;
}
#else
// A 32-bit offset wraps around, and reaches every address.
static uintptr_t within_reach(HMODULE module, uintptr_t target) {
    (void)module;
    return target;
}
#endif

static bool patch_export(const struct patch *patch) {
    HMODULE module = patch->module;
    const IMAGE_EXPORT_DIRECTORY *exports = directory(module, IMAGE_DIRECTORY_ENTRY_EXPORT);
    const DWORD *names = at(module, exports->AddressOfNames);
    const WORD *indices = at(module, exports->AddressOfNameOrdinals);
    DWORD *functions = at(module, exports->AddressOfFunctions);
    for (DWORD i = 0; i < exports->NumberOfNames; i++) {
        if (strcmp(at(module, names[i]), patch->hook->name) == 0) {
            uintptr_t target = within_reach(module, (uintptr_t)patch->hook->replacement);
            DWORD rva = (DWORD)(target - (uintptr_t)module);
            return target && overwrite(&functions[indices[i]], &rva, sizeof rva);
        }
    }
    return false;
}

static bool patch_imports(HMODULE module, const struct patch patches[], size_t count) {
    bool complete = true;
    const IMAGE_IMPORT_DESCRIPTOR *import = directory(module, IMAGE_DIRECTORY_ENTRY_IMPORT);
    for (; import && import->Name && import->FirstThunk; import++)
        for (uintptr_t *slot = at(module, import->FirstThunk); *slot; slot++)
            for (size_t i = 0; i < count; i++)
                if (*slot == patches[i].original)
                    complete &= overwrite(slot, &patches[i].hook->replacement, sizeof *slot);
    return complete;
}

static void patch_loaded_modules(HMODULE self, const struct patch patches[], size_t count) {
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPMODULE, 0);
    if (snapshot == INVALID_HANDLE_VALUE) {
        log_line("cannot list the game's modules: error %lu", GetLastError());
        return;
    }
    MODULEENTRY32 entry = {.dwSize = sizeof entry};
    for (BOOL more = Module32First(snapshot, &entry); more; more = Module32Next(snapshot, &entry))
        if (entry.hModule != self && !patch_imports(entry.hModule, patches, count))
            log_line("cannot patch the imports of %s: error %lu", entry.szModule, GetLastError());
    CloseHandle(snapshot);
}

void patch_process(HMODULE self, const struct hook *const *const lists[]) {
    struct patch patches[MAX_HOOKS];
    size_t count = 0;
    for (; *lists; lists++)
        for (const struct hook *const *table = *lists; *table; table++) {
            for (const struct hook *hook = *table; hook->name && count < MAX_HOOKS; hook++) {
                HMODULE module = GetModuleHandleA(hook->module); // loaded, since the hook imports from it
                patches[count] = (struct patch){hook, module, (uintptr_t)GetProcAddress(module, hook->name)};
                if (patches[count].original)
                    count++;
            }
        }
    for (size_t i = 0; i < count; i++)
        if (!patch_export(&patches[i]))
            log_line("cannot patch %s!%s: error %lu", patches[i].hook->module, patches[i].hook->name, GetLastError());
    patch_loaded_modules(self, patches, count);
}
