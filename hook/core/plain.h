// Streams through a relay that has no extensions. It takes the frames from 0x20 to 0x24 and loses none, so this plays
// the far end for it: each segment becomes frames and is acknowledged at once, and each frame becomes a segment.
#pragma once

#include "end.h"
#include "link.h"

// Takes a segment that `end` has given.
void plain_send(struct link *link, struct end *end, const struct segment *segment, uint64_t now);

// Takes one of those frames.
void plain_receive(struct end *end, const struct message *message, uint64_t now);
