// Those of the hook's options that mean something without a game to hook.
#pragma once

#include "../core/settings.h"
#include "../include/lanyard_hook.h"

// Makes settings that are fit to join with from a list that ends with NULL, or else names the mistake.
bool options_read(struct settings *settings, const char *const options[], char mistake[LANYARD_TEXT_BYTES]);
