// A small test runner. TEST defines and registers a test, and the first CHECK that fails ends it.
#pragma once

#include "../core/bytes.h"

void test_register(const char *name, void (*run)(void));
void test_check(bool passed, const char *condition, const char *file, int line);

#define TEST(name)                                                                                                     \
    static void name(void);                                                                                            \
    __attribute__((constructor)) static void register_##name(void) {                                                   \
        test_register(#name, name);                                                                                    \
    }                                                                                                                  \
    static void name(void)

#define CHECK(condition) test_check(condition, #condition, __FILE__, __LINE__)

// Decodes pairs of digits, ignoring spaces. The result lasts until the next call.
struct bytes hex(const char *digits);
bool same_bytes(struct bytes a, struct bytes b);
