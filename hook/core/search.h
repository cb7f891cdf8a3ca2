// Which of the server's addresses to try next, and when. A round looks the name up and tries each address once.
#pragma once

#include "settings.h"
#include "status.h"
#include "watch.h"

// As many as fit in a plain DNS answer.
enum { SEARCH_ADDRESSES = 32 };

struct addresses {
    struct os_address all[SEARCH_ADDRESSES];
    size_t count;
};

struct search {
    const struct settings *settings;
    struct lanyard_status *status;
    enum { SEARCH_WAITING, SEARCH_RESOLVING, SEARCH_TRYING } state;
    bool is_urgent; // a resume is at stake: rounds follow closely, and wait little for a look-up
    unsigned failures;
    uint32_t random;
    uint64_t tried_at, due_at;

    struct addresses known; // from the last look-up that found any
    bool is_looking_up;     // on a thread of its own, since that can take many seconds
    bool has_answer;

    struct addresses round;
    size_t tried;
    struct os_address lost; // which comes last
};

// The seed spreads clients' retries apart.
void search_init(struct search *search, const struct settings *settings, struct lanyard_status *status, uint32_t seed);

// Starts with no delay, and with nothing known of the server.
void search_start(struct search *search);

// Starts again because the relay at this address, after lasting so long, is lost or about to be.
void search_again(struct search *search, struct os_address lost, uint64_t lasted_ms, bool is_urgent, uint64_t now);
void search_slow_down(struct search *search);

// The address to try now that the last has failed, or NULL until search_deadline or os_wake.
const struct os_address *search_next(struct search *search, uint64_t now);
uint64_t search_deadline(const struct search *search);
bool search_round_is_over(const struct search *search);
