#include "config.h"

#include <stdlib.h>
#include <string.h>

// Enough for the copies of a game that one machine can run.
enum { MAX_LOG_FILES = 9 };

static CRITICAL_SECTION lock;
static wchar_t *log_folder;
static HANDLE file; // NULL until the first line

void log_file_init(wchar_t *folder) {
    InitializeCriticalSection(&lock);
    log_folder = folder;
}

// Replaces Lanyard.log, or Lanyard2.log if another process is writing that, and so on.
static HANDLE create(void) {
    HANDLE created = INVALID_HANDLE_VALUE;
    for (int number = 1; created == INVALID_HANDLE_VALUE && number <= MAX_LOG_FILES; number++) {
        wchar_t numbered[] = L"Lanyard#.log";
        numbered[ARRAYSIZE(L"Lanyard") - 1] = (wchar_t)(L'0' + number);
        wchar_t *path = join_path(log_folder, wcslen(log_folder), number == 1 ? L"Lanyard.log" : numbered);
        if (path)
            created = CreateFileW(path, GENERIC_WRITE, FILE_SHARE_READ, NULL, CREATE_ALWAYS, 0, NULL);
        free(path);
    }
    return created;
}

static void append(const char *line) {
    SYSTEMTIME now;
    GetLocalTime(&now);
    char stamped[sizeof "2000-01-01 00:00:00  \r\n" + LOG_LINE_BYTES];
    snprintf(stamped, sizeof stamped, "%04d-%02d-%02d %02d:%02d:%02d  %s\r\n", now.wYear, now.wMonth, now.wDay,
             now.wHour, now.wMinute, now.wSecond, line);
    EnterCriticalSection(&lock);
    if (!file)
        file = create();
    DWORD written;
    if (file != INVALID_HANDLE_VALUE)
        WriteFile(file, stamped, (DWORD)strlen(stamped), &written, NULL);
    LeaveCriticalSection(&lock);
}

void log_file_write(const char *line) {
    KEEPING_ERROR(append(line));
}
