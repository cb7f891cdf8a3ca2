// A stand-in for a game that links against the DLLs that have proxies, and loads the plugins on its command line.
// It prints what a call into each DLL gives, the system's exports that it cannot find, and its own address.
#define DIRECTINPUT_VERSION 0x0800
#include <winsock2.h>
#include <windows.h>
#include <dinput.h>

#include <stdio.h>

static void call_each(void) {
    static char info[65536];
    VS_FIXEDFILEINFO *fixed;
    UINT size;
    if (GetFileVersionInfoA("kernel32.dll", 0, sizeof info, info) && VerQueryValueA(info, "\\", (void **)&fixed, &size))
        printf("version %lx\n", fixed->dwSignature);

    for (int call = 0; call < 2; call++) // the second takes another path
        printf("winmm %lx\n", mmioStringToFOURCCA("wave", MMIO_TOUPPER));

    void *input = NULL;
    HRESULT result = DirectInput8Create(GetModuleHandleA(NULL), DIRECTINPUT_VERSION, &IID_IDirectInput8A, &input, NULL);
    printf("dinput8 %lx %d\n", (unsigned long)result, input != NULL);
}

static void find_exports(const char *dll, HMODULE linked) {
    char system[MAX_PATH], path[2 * MAX_PATH];
    GetSystemDirectoryA(system, sizeof system);
    snprintf(path, sizeof path, "%s\\%s", system, dll);
    const char *real = (const char *)LoadLibraryA(path);
    const IMAGE_NT_HEADERS *headers = (const void *)(real + ((const IMAGE_DOS_HEADER *)real)->e_lfanew);
    const IMAGE_EXPORT_DIRECTORY *exports =
        (const void *)(real + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT].VirtualAddress);
    const DWORD *names = (const void *)(real + exports->AddressOfNames);
    for (DWORD i = 0; i < exports->NumberOfNames; i++)
        if (!GetProcAddress(linked, real + names[i]))
            printf("%s lacks %s\n", dll, real + names[i]);
}

int main(int argc, char *argv[]) {
    const char *dlls[] = {"version.dll", "winmm.dll", "dinput8.dll"};
    HMODULE linked[ARRAYSIZE(dlls)];
    for (size_t i = 0; i < ARRAYSIZE(dlls); i++)
        linked[i] = GetModuleHandleA(dlls[i]);
    for (int i = 1; i < argc; i++)
        LoadLibraryA(argv[i]);
    call_each();
    for (size_t i = 0; i < ARRAYSIZE(dlls); i++)
        find_exports(dlls[i], linked[i]);

    WSAStartup(MAKEWORD(2, 2), &(WSADATA){0});
    char name[256];
    const struct hostent *self = gethostname(name, sizeof name) == 0 ? gethostbyname(name) : NULL;
    printf("address %s\n", self ? inet_ntoa(*(struct in_addr *)self->h_addr) : "unknown");
    return 0;
}
