#include "test.h"

#include "fake_os.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    const char *name;
    void (*run)(void);
} tests[256];
static size_t test_count;
static jmp_buf on_failure;

void test_register(const char *name, void (*run)(void)) {
    tests[test_count].name = name;
    tests[test_count++].run = run;
}

void test_check(bool passed, const char *condition, const char *file, int line) {
    if (passed)
        return;
    printf("%s:%d: %s\n%s", file, line, condition, fake.log);
    longjmp(on_failure, 1);
}

struct bytes hex(const char *digits) {
    static uint8_t decoded[256];
    size_t size = 0;
    for (digits += strspn(digits, " "); *digits; digits += 2 + strspn(digits + 2, " "))
        decoded[size++] = (uint8_t)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
    return (struct bytes){decoded, size};
}

bool same_bytes(struct bytes a, struct bytes b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static bool passes(void (*run)(void)) {
    fake_reset();
    log_configure(LOG_INFO, NULL);
    if (setjmp(on_failure))
        return false;
    run();
    return true;
}

int main(void) {
    size_t failed = 0;
    for (size_t i = 0; i < test_count; i++) {
        if (!passes(tests[i].run)) {
            printf("FAIL %s\n", tests[i].name);
            failed++;
        }
    }
    fake_reset();
    printf("%zu passed, %zu failed\n", test_count - failed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
