// Lines for the player to read.
#pragma once

#ifdef __MINGW32__
#include <stdio.h>
#define LOG_FORMAT __MINGW_PRINTF_FORMAT
#else
#define LOG_FORMAT printf
#endif

// Control characters and bytes that are not UTF-8 become '?', so a name cannot forge a line or drive a terminal.
__attribute__((format(LOG_FORMAT, 1, 2))) void log_line(const char *format, ...);
