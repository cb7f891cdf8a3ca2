// lanyard-inject32.exe and lanyard-inject64.exe: `lanyard-inject PID DLL` makes a process of the same bitness load a
// DLL. Only a program of that bitness knows where LoadLibraryW is in the process.
#include <windows.h>

#include <stdio.h>
#include <stdlib.h>

static int fail(const char *step) {
    fprintf(stderr, "cannot %s: Windows error %lu\n", step, GetLastError());
    return EXIT_FAILURE;
}

int wmain(int argc, wchar_t *argv[]) {
    if (argc != 3) {
        fputs("usage: lanyard-inject PID DLL\n", stderr);
        return EXIT_FAILURE;
    }
    DWORD rights =
        PROCESS_CREATE_THREAD | PROCESS_QUERY_INFORMATION | PROCESS_VM_OPERATION | PROCESS_VM_READ | PROCESS_VM_WRITE;
    HANDLE process = OpenProcess(rights, FALSE, wcstoul(argv[1], NULL, 10));
    if (!process)
        return fail("open the process");

    size_t size = (wcslen(argv[2]) + 1) * sizeof(wchar_t);
    void *path = VirtualAllocEx(process, NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!path || !WriteProcessMemory(process, path, argv[2], size, NULL))
        return fail("write to the process");

    void (*load)(void) = (void (*)(void))GetProcAddress(GetModuleHandleW(L"kernel32"), "LoadLibraryW");
    HANDLE thread = CreateRemoteThread(process, NULL, 0, (LPTHREAD_START_ROUTINE)load, path, 0, NULL);
    DWORD module; // the low half of its address, or the status of a process that could not start
    if (!thread || WaitForSingleObject(thread, INFINITE) != WAIT_OBJECT_0 || !GetExitCodeThread(thread, &module))
        return fail("run a thread in the process");
    VirtualFreeEx(process, path, 0, MEM_RELEASE);

    // A module's address is a multiple of 64 KiB, and the loader's statuses are not.
    if (module == 0)
        fputs("the process could not load the DLL\n", stderr);
    else if (LOWORD(module))
        fprintf(stderr, "the process ended with status 0x%08lX while starting; a DLL of its own may be missing\n",
                module);
    return module == 0 || LOWORD(module) ? EXIT_FAILURE : EXIT_SUCCESS;
}
