#include "log.h"

#include "os.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// The length of the printable UTF-8 character at text, or 0 if there is none.
static size_t printable_length(const char *text) {
    static const uint32_t lowest[] = {0, 0x20, 0xA0, 0x800, 0x10000}; // by length: no controls, nothing overlong
    uint8_t first = (uint8_t)text[0];
    size_t length = first < 0x7F ? 1 : first < 0xC0 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : first < 0xF8 ? 4 : 0;
    uint32_t code = length == 1 ? first : first & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | ((uint8_t)text[i] & 0x3F);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    bool reorders_text = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < lowest[length] || code > 0x10FFFF || is_surrogate || reorders_text ? 0 : length;
}

void log_line(const char *format, ...) {
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);

    char *at = line;
    while (*at) {
        size_t length = printable_length(at);
        if (length)
            at += length;
        else
            *at++ = '?';
    }
    memcpy(at, "\n", sizeof "\n");
    os_log(line);
}
