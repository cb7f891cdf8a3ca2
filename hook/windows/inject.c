// lanyard-inject32.exe and lanyard-inject64.exe. Only a program of a process's bitness knows where its LoadLibrary is.
//
//     PID DLL             has a process load the hook now, and gives the hook this program's LANYARD_LAUNCHER
//     queue PID THREAD    has a new process load the hook when it is resumed; the status is a Windows error
//     run GAME [ARG...]   starts a game under the hook, waits for all of its processes, and has the first one's status
#include "loading.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tlhelp32.h>

static DWORD process_id;
static HANDLE process;

static _Noreturn void fail(const char *step) {
    fprintf(stderr, "cannot %s: Windows error %lu\n", step, GetLastError());
    exit(EXIT_FAILURE);
}

// Runs a function as a thread of the process, with a copy of the argument, and returns the low half of its result.
static DWORD run(uintptr_t function, const void *argument, size_t size) {
    void *copy = VirtualAllocEx(process, NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!copy || !WriteProcessMemory(process, copy, argument, size, NULL))
        fail("write to the process");
    HANDLE thread = CreateRemoteThread(process, NULL, 0, (LPTHREAD_START_ROUTINE)function, copy, 0, NULL);
    DWORD result;
    if (!thread || WaitForSingleObject(thread, INFINITE) != WAIT_OBJECT_0 || !GetExitCodeThread(thread, &result))
        fail("run a thread in the process");
    VirtualFreeEx(process, copy, 0, MEM_RELEASE);
    return result;
}

// Returns the low half of the DLL's address in the process.
static DWORD load(const wchar_t *dll) {
    uintptr_t load_library = (uintptr_t)GetProcAddress(GetModuleHandleW(L"kernel32"), "LoadLibraryW");
    DWORD module = run(load_library, dll, (wcslen(dll) + 1) * sizeof *dll);
    // A module's address is a multiple of 64 KiB, and the status of a process that could not start is not.
    if (module == 0)
        fputs("the process could not load the DLL\n", stderr);
    else if (LOWORD(module))
        fprintf(stderr, "the process ended with status 0x%08lX while starting; a DLL of its own may be missing\n",
                module);
    else
        return module;
    exit(EXIT_FAILURE);
}

static uintptr_t find_export(const wchar_t *dll, DWORD low_half, const char *name) {
    HMODULE own = LoadLibraryExW(dll, NULL, DONT_RESOLVE_DLL_REFERENCES);
    uintptr_t function = own ? (uintptr_t)GetProcAddress(own, name) : 0;
    HANDLE modules;
    do // this fails while the process is loading something
        modules = CreateToolhelp32Snapshot(TH32CS_SNAPMODULE, process_id);
    while (modules == INVALID_HANDLE_VALUE && GetLastError() == ERROR_BAD_LENGTH);
    MODULEENTRY32W module = {.dwSize = sizeof module};
    for (bool more = function && Module32FirstW(modules, &module); more; more = Module32NextW(modules, &module))
        if ((DWORD)(uintptr_t)module.hModule == low_half)
            return (uintptr_t)module.hModule + (function - (uintptr_t)own);
    fail("find the hook in the process");
}

static bool open_process(const wchar_t *id) {
    DWORD rights =
        PROCESS_CREATE_THREAD | PROCESS_QUERY_INFORMATION | PROCESS_VM_OPERATION | PROCESS_VM_READ | PROCESS_VM_WRITE;
    process_id = wcstoul(id, NULL, 10);
    process = OpenProcess(rights, FALSE, process_id);
    return process != NULL;
}

static int attach(const wchar_t *id, const wchar_t *dll) {
    if (!open_process(id))
        fail("open the process");
    DWORD module = load(dll);
    const char *launcher = getenv("LANYARD_LAUNCHER");
    if (launcher && !run(find_export(dll, module, "lanyard_attach"), launcher, strlen(launcher) + 1)) {
        fputs("the hook could not start\n", stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static int queue(const wchar_t *id, const wchar_t *thread_id) {
    wchar_t dll[PATH_LENGTH];
    HANDLE thread = OpenThread(THREAD_SET_CONTEXT, FALSE, wcstoul(thread_id, NULL, 10));
    bool is_queued = thread && open_process(id) && path_beside(NULL, OWN_DLL, dll) && queue_load(process, thread, dll);
    return is_queued ? ERROR_SUCCESS : (int)GetLastError();
}

// The game's arguments are passed on as they were quoted. No word before them has a quote in it.
static const wchar_t *command_line_after(int words) {
    const wchar_t *rest = GetCommandLineW();
    for (bool is_quoted = false; words && *rest; rest++) {
        is_quoted ^= *rest == L'"';
        words -= !is_quoted && *rest != L' ' && (rest[1] == L' ' || !rest[1]);
    }
    return rest;
}

// A process may start another before it ends, so the job is listed until nothing in it is new.
static void await_job(HANDLE job) {
    struct {
        DWORD assigned, listed;
        ULONG_PTR ids[256];
    } before = {0}, now = {0};
    for (bool waited = true; waited || memcmp(&before, &now, sizeof now) != 0;) {
        before = now;
        memset(&now, 0, sizeof now);
        QueryInformationJobObject(job, JobObjectBasicProcessIdList, &now, sizeof now, NULL);
        waited = false;
        for (DWORD i = 0; i < now.listed; i++) {
            wchar_t name[MAX_PATH];
            HANDLE each = OpenProcess(SYNCHRONIZE, FALSE, (DWORD)now.ids[i]);
            if (each && !is_bystander((DWORD)now.ids[i], name) && WaitForSingleObject(each, 0) == WAIT_TIMEOUT)
                waited = WaitForSingleObject(each, INFINITE) == WAIT_OBJECT_0;
            CloseHandle(each);
        }
    }
}

// This is for `lanyard` on Linux, whose config is beside it, in the folder above this program's.
static int run_game(const wchar_t *game) {
    static wchar_t path[PATH_LENGTH], command[32768];
    if (path_beside(NULL, L"..\\", path))
        SetEnvironmentVariableW(L"" FOLDER_VARIABLE, path);
    if (!GetFullPathNameW(game, PATH_LENGTH, path, NULL))
        fail("find the game");
    _snwprintf(command, ARRAYSIZE(command) - 1, L"\"%ls\"%ls", path, command_line_after(3));

    HANDLE job = CreateJobObjectW(NULL, NULL);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK};
    if (!job || !SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits))
        fail("create a job");
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION first;
    if (!CreateProcessW(path, command, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &startup, &first))
        fail("start the game");
    const char *failure =
        AssignProcessToJobObject(job, first.hProcess) ? load_hook(&first, NULL, OWN_DLL) : "it cannot be put in a job";
    if (failure) {
        fprintf(stderr, "cannot hook the game: %s (Windows error %lu)\n", failure, GetLastError());
        TerminateProcess(first.hProcess, EXIT_FAILURE);
        return EXIT_FAILURE;
    }
    ResumeThread(first.hThread);
    WaitForSingleObject(first.hProcess, INFINITE);
    await_job(job);
    DWORD status = EXIT_FAILURE;
    GetExitCodeProcess(first.hProcess, &status);
    return (int)status;
}

int wmain(int argc, wchar_t *argv[]) {
    if (argc == 4 && wcscmp(argv[1], L"queue") == 0)
        return queue(argv[2], argv[3]);
    if (argc >= 3 && wcscmp(argv[1], L"run") == 0)
        return run_game(argv[2]);
    if (argc == 3)
        return attach(argv[1], argv[2]);
    fputs("usage: lanyard-inject PID DLL | queue PID THREAD | run GAME [ARG...]\n", stderr);
    return EXIT_FAILURE;
}
