// Datagrams that were dropped between the game and the relay, by reason. member.c has the words for each.
#pragma once

struct drops {
    unsigned offline, oversize, unsent, stale, overflow; // on the way out
    unsigned forged, replayed, incomplete;               // on the way in
};
