// A proxy is the whole hook under the name of a system DLL, so that a game loads it from its own folder. Each export
// finds the real one on its first call, which keeps LoadLibrary out of DllMain.
#include <windows.h>

// Laid out by stubs.inc.
struct forward {
    FARPROC target;
    const char *name; // or an ordinal
};

extern const char proxied_dll[];

static HMODULE load_real_dll(void) {
    wchar_t path[2 * MAX_PATH];
    UINT length = GetSystemDirectoryW(path, MAX_PATH);
    if (!length || length >= MAX_PATH)
        return NULL;
    path[length] = L'\\';
    MultiByteToWideChar(CP_UTF8, 0, proxied_dll, -1, path + length + 1, MAX_PATH);
    return LoadLibraryW(path);
}

// Threads that race here all store the same target.
FARPROC forward_resolve(struct forward *forward) {
    DWORD kept_error = GetLastError();
    HMODULE real = load_real_dll();
    FARPROC target = real ? GetProcAddress(real, forward->name) : NULL;
    // Without knowing its arguments, a stub cannot even return. So it fails as an import that is missing does.
    if (!target)
        RaiseException(0xC0000139 /* STATUS_ENTRYPOINT_NOT_FOUND */, EXCEPTION_NONCONTINUABLE, 0, NULL);
    forward->target = target;
    SetLastError(kept_error);
    return target;
}
