// The library's os_spawn, which keeps count, so that no thread need outlive the last client. Call all under the lock.
#pragma once

#include <stdbool.h>

bool threads_are_running(void);

// Waits until those that have finished their work are gone, releasing the lock meanwhile.
void threads_join_ended(void);

// For the system: all that a new thread does, without the lock.
struct job;
void threads_run(struct job *job);
