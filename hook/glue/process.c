#include "process.h"

#include "platform.h"

#include <stdio.h>
#include <string.h>

struct member member;
bool process_has_place;

void process_name_tree(char name[TREE_NAME_BYTES], uint64_t entropy) {
    const char *given = platform_variable(TREE_VARIABLE);
    size_t length = given ? strspn(given, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz") : 0;
    if (length && length < TREE_NAME_BYTES && !given[length])
        memcpy(name, given, length + 1);
    else
        snprintf(name, TREE_NAME_BYTES, "%08x%08x", (unsigned)(entropy >> 32), (unsigned)entropy);
}

bool process_attach(struct tree *tree, uint32_t seed) {
    if (tree->size && tree->size != sizeof *tree)
        return false;
    member_init(&member, tree, seed);
    if (!tree->size) {
        setup_read(tree);
        const char *launcher = platform_variable("LANYARD_LAUNCHER");
        if (launcher && *launcher)
            control_appoint(&tree->launcher, launcher);
        tree->size = sizeof *tree;
    }
    member.write_log = *tree->config.folder ? setup_write_log : NULL;
    member_configure_log(&member);
    if (!tree->status.state_changes)
        member_rejoin(&member, tree->settings.enabled);
    return true;
}

bool process_enter(void) {
    for (member.place = 0; member.place < TABLE_PLACES; member.place++) {
        if (platform_take_place(member.place)) {
            process_has_place = true;
            os_lock();
            member_enter(&member, member.place);
            os_unlock();
            return true;
        }
    }
    return false;
}

void process_run(bool (*start_sockets)(void)) {
    if (!platform_await_ownership())
        return;
    if (!start_sockets()) {
        log_line("cannot open a socket: %s", os_error());
        return;
    }
    os_lock();
    if (!member.exit)
        member_take_over(&member);
    while (member_turn(&member)) {
    }
    os_unlock();
}
