// What the library needs of a platform, beyond the files that it shares with the hook. linux.c and windows.c define
// these, and the lock of os.h, which here guards one process's clients and is not recursive.
#pragma once

#include "threads.h"

#include <stdint.h>

// Each start that succeeds is followed by one stop.
bool system_start_sockets(void);
void system_stop_sockets(void);

// The thread calls threads_run, and must be joined.
bool system_start_thread(struct job *job, uintptr_t *thread);
void system_join_thread(uintptr_t thread);

// A number, never 0, that no other living thread has.
uintptr_t system_this_thread(void);
