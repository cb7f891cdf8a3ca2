#include "search.h"

#include <string.h>

enum {
    FIRST_BACKOFF_MS = 500, // more than a relay takes to restart
    MAX_BACKOFF_MS = 30000, // far inside the ten minutes for which an address is held
    LASTING_MS = 5000,      // a relay that welcomes and hangs up sooner than this is not redialled in a tight loop

    // These count from the start of the last attempt, so after a connection of any length the first comes at once.
    FIRST_URGENT_MS = 50,
    MAX_URGENT_MS = 1000,
    URGENT_LASTING_MS = 200,
    URGENT_LOOKUP_MS = 100, // a tenth of what an address costs that is no longer a relay's
};

void search_init(struct search *search, const struct settings *settings, struct lanyard_status *status, uint32_t seed) {
    *search = (struct search){.settings = settings, .status = status, .random = seed};
}

void search_start(struct search *search) {
    search->state = SEARCH_WAITING;
    search->is_urgent = false;
    search->failures = 0;
    search->due_at = 0;
    search->known.count = 0;
    search->lost = (struct os_address){0};
}

// Waits between half and all of a span that doubles.
static void back_off(struct search *search, uint64_t now) {
    uint64_t doublings = earlier(search->failures++, 16), span = 0;
    if (search->is_urgent)
        span = earlier((uint64_t)FIRST_URGENT_MS << doublings, MAX_URGENT_MS);
    else if (doublings)
        span = earlier((uint64_t)FIRST_BACKOFF_MS << (doublings - 1), MAX_BACKOFF_MS);
    search->random = search->random * 1664525 + 1013904223;
    search->due_at = (search->is_urgent ? search->tried_at : now) + span / 2 + (search->random >> 8) % (span / 2 + 1);
    search->state = SEARCH_WAITING;
}

void search_again(struct search *search, struct os_address lost, uint64_t lasted_ms, bool is_urgent, uint64_t now) {
    search->lost = lost;
    if (is_urgent && !search->is_urgent) // the first join's failures say nothing about this
        search->failures = 0;
    search->is_urgent = is_urgent;
    if (lasted_ms >= (is_urgent ? URGENT_LASTING_MS : LASTING_MS))
        search->failures = 0;
    back_off(search, now);
}

void search_slow_down(struct search *search) {
    search->is_urgent = false;
    search->failures = 1;
}

static void look_up(void *context) {
    struct search *search = context;
    struct addresses found = {0};
    char host[sizeof search->settings->host];
    os_lock();
    memcpy(host, search->settings->host, sizeof host);
    found.count = os_resolve(host, found.all, SEARCH_ADDRESSES);
    if (strcmp(host, search->settings->host) == 0) {
        search->has_answer = true;
        if (found.count)
            search->known = found;
        else if (!search->known.count && search->status->state != LANYARD_DISABLED)
            status_complain(search->status, "cannot resolve '%s': %s; trying again", host, os_error());
    }
    search->is_looking_up = false;
    os_wake();
    os_unlock();
}

static void begin_round(struct search *search) {
    search->state = SEARCH_TRYING;
    search->tried = search->round.count = 0;
    for (int takes_lost = 0; takes_lost <= 1; takes_lost++)
        for (const struct os_address *each = search->known.all; each < search->known.all + search->known.count; each++)
            if ((memcmp(each, &search->lost, sizeof *each) == 0) == takes_lost)
                search->round.all[search->round.count++] = *each;
}

static void resolve(struct search *search, uint64_t now) {
    if (!search->has_answer && !search->is_looking_up) {
        search->is_looking_up = true;
        if (!os_spawn(look_up, search)) {
            search->is_looking_up = false;
            search->has_answer = true;
        }
    }
    if (search->has_answer || now >= search_deadline(search))
        begin_round(search);
}

const struct os_address *search_next(struct search *search, uint64_t now) {
    do {
        if (search_round_is_over(search))
            back_off(search, now);
        if (search->state == SEARCH_WAITING && now >= search->due_at) {
            search->state = SEARCH_RESOLVING;
            search->has_answer = false;
            search->due_at = now + URGENT_LOOKUP_MS;
        }
        if (search->state == SEARCH_RESOLVING)
            resolve(search, now);
    } while (search_round_is_over(search));
    if (search->state != SEARCH_TRYING)
        return NULL;
    search->tried_at = now;
    return &search->round.all[search->tried++];
}

uint64_t search_deadline(const struct search *search) {
    bool is_impatient = search->state == SEARCH_RESOLVING && search->is_urgent && search->known.count;
    return search->state == SEARCH_WAITING || is_impatient ? search->due_at : NEVER;
}

bool search_round_is_over(const struct search *search) {
    return search->state == SEARCH_TRYING && search->tried == search->round.count;
}
