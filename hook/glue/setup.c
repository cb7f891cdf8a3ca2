// Finds and reads Config.yml, and keeps the log's file beside it.
#include "../core/config.h"
#include "platform.h"
#include "process.h"

#include <stdio.h>
#include <string.h>

// Enough for the copies of a game that one machine can run.
enum { MAX_LOG_FILES = 9 };

static char path[TREE_PATH_BYTES + sizeof "Config.yml"];

// The game's first process replaces Lanyard.log, and later ones go on with it; or with Lanyard2.log if another process
// is writing that, and so on.
static bool create_log(void) {
    static char log_path[TREE_PATH_BYTES + sizeof "Lanyard9.log"];
    for (int number = 1; number <= MAX_LOG_FILES; number++) {
        snprintf(log_path, sizeof log_path, "%sLanyard%.0d.log", member.tree->config.folder, number > 1 ? number : 0);
        if (platform_create_log(log_path, member.tree->config.logs_begun & 1U << number)) {
            member.tree->config.logs_begun |= 1U << number;
            return true;
        }
    }
    return false;
}

void setup_write_log(const char *line) {
    static enum { NOT_TRIED, CREATED, IMPOSSIBLE } file;
    char stamped[LOG_LINE_BYTES + 80];
    platform_lock();
    struct tm now = platform_local_time();
    snprintf(stamped, sizeof stamped, "%04d-%02d-%02d %02d:%02d:%02d  %s", now.tm_year + 1900, now.tm_mon + 1,
             now.tm_mday, now.tm_hour, now.tm_min, now.tm_sec, line);
    if (file == NOT_TRIED)
        file = create_log() ? CREATED : IMPOSSIBLE;
    if (file == CREATED)
        platform_write_log(stamped);
    platform_unlock();
}

// Says whether the file exists.
static bool read_config(struct tree *tree, enum folder beside, const char *name) {
    char *folder = tree->config.folder;
    if (!platform_folder(beside, folder) || strlen(folder) + strlen(name) + 2 > TREE_PATH_BYTES)
        return false;
    snprintf(folder + strlen(folder), strlen(name) + 2, "%s%c", name, platform.separator);
    snprintf(path, sizeof path, "%sConfig.yml", folder);
    int size = platform_read_config(path, tree->config.text);
    if (size == FILE_ABSENT)
        return false;
    log_configure(LOG_WARNING, setup_write_log); // a mistake may be the very reason that logging is off
    tree->settings.may_want_encryption = true;   // for all that is known of a file that is not read
    if (size == FILE_UNREADABLE) {
        log_event(LOG_WARNING, "CONFIG", "", "cannot read %s: %s", path, os_error());
    } else if (size > TREE_CONFIG_BYTES) {
        log_event(LOG_WARNING, "CONFIG", "", "%s is larger than %d bytes, and is ignored", path, TREE_CONFIG_BYTES);
    } else {
        tree->config.size = platform_convert_config(tree->config.text, (uint32_t)size);
        config_read(&tree->settings, path, tree_config(tree));
    }
    return true;
}

void setup_read(struct tree *tree) {
    struct settings *settings = &tree->settings;
    *settings = settings_default();
    settings_set(settings, settings_option("NetworkRelay", "HelperPorts"), platform.helper_ports);
    const char *account = platform_variable(platform.account_variable);
    if (account)
        settings_set(settings, settings_option("Player", "Username"), account);
    bool found = false;
    for (enum folder beside = FOLDER_OF_HOOK; !found && beside <= FOLDER_OF_GAME; beside++)
        found = read_config(tree, beside, ".lanyard") || read_config(tree, beside, ".interposer");
    if (!found)
        tree->config.folder[0] = '\0';
    settings_override(settings, platform_variable);
    settings->enabled = settings_are_usable(settings);
}
