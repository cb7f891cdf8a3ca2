#include "test.h"

#include "../core/end.h"

enum { WINDOW = 64 * 1024, TOTAL = 300 * 1000, IN_FLIGHT = 32 };

static uint64_t now;
static uint32_t chance;

static bool happens(unsigned percent) {
    chance = chance * 1664525 + 1013904223;
    return (chance >> 8) % 100 < percent;
}

// An end, its owner, and the segments on their way from it.
static struct side {
    struct end end;
    size_t written, read;
    struct queue flying[IN_FLIGHT];
} sides[2];
static struct end *const ada = &sides[0].end, *const bob = &sides[1].end;

static void begin(void) {
    now = 1000;
    for (struct side *side = sides; side < sides + 2; side++) {
        end_free(&side->end);
        for (size_t i = 0; i < IN_FLIGHT; i++)
            queue_clear(&side->flying[i]);
        *side = (struct side){0};
        end_init(&side->end, WINDOW, NULL, now);
    }
}

// The period is prime, so that no lost or repeated segment goes unnoticed.
static struct bytes pattern(size_t offset, size_t size) {
    static uint8_t all[TOTAL];
    for (size_t i = all[1] ? TOTAL : 0; i < TOTAL; i++)
        all[i] = (uint8_t)(i % 251);
    return (struct bytes){all + offset, size};
}

static void write_and_read(struct side *side) {
    size_t size = earlier(chance % 9000, TOTAL - side->written);
    end_write(&side->end, pattern(side->written, size));
    if ((side->written += size) == TOTAL)
        end_close(&side->end);
    struct bytes got = end_peek(&side->end);
    CHECK(got.size <= WINDOW && same_bytes(got, pattern(side->read, got.size)));
    if (happens(30)) {
        end_consume(&side->end, got.size);
        side->read += got.size;
    }
}

static void carry(struct side *from, struct side *to, unsigned percent) {
    struct message message = {.type = MESSAGE_SEGMENT};
    for (struct queue *slot = from->flying; slot < from->flying + IN_FLIGHT; slot++) {
        if (!slot->size && end_poll(&from->end, true, &message.segment, now) && !happens(percent))
            wire_put_message(slot, &message);
        if (slot->size && !happens(percent)) { // or else it is overtaken
            CHECK(wire_parse_message(queue_peek(slot), &message));
            end_receive(&to->end, &message.segment, now);
            if (!happens(percent)) // or else it comes again
                queue_clear(slot);
        }
    }
}

TEST(bytes_are_exact_through_loss_duplication_and_reordering) {
    for (uint32_t seed = 0; seed < 40; seed++) {
        begin();
        chance = seed;
        for (; !(end_is_finished(ada) && end_is_finished(bob) && end_is_settled(ada) && end_is_settled(bob));
             now += 10) {
            CHECK(now < 600000 && !end_is_cut(ada) && !end_is_cut(bob));
            for (size_t i = 0; i < 2; i++) {
                write_and_read(&sides[i]);
                carry(&sides[i], &sides[1 - i], seed);
            }
        }
        CHECK(sides[0].read == TOTAL && sides[1].read == TOTAL);
        CHECK(!ada->out.bytes.memory && !ada->in.bytes.memory && end_deadline(ada) == NEVER);
    }
}

// Passes on what one end has to say, or loses it for NULL, and returns how many bytes of data that was.
static size_t pass(struct end *from, struct end *to) {
    size_t size = 0;
    for (struct segment segment; end_poll(from, true, &segment, now); size += segment.data.size)
        if (to)
            end_receive(to, &segment, now);
    return size;
}

static void converse(void) {
    for (int i = 0; i < 3; i++) {
        pass(ada, bob);
        pass(bob, ada);
    }
}

static void begin_open(void) {
    begin();
    converse();
}

TEST(a_sender_keeps_to_the_window_until_a_quarter_of_it_is_read) {
    begin_open();
    end_write(ada, pattern(0, TOTAL));
    converse();
    end_consume(bob, WINDOW / 4 - 1);
    converse();
    CHECK(end_unsent(ada) == TOTAL - WINDOW);
    end_consume(bob, 1);
    converse();
    CHECK(end_unsent(ada) == TOTAL - WINDOW - WINDOW / 4);
}

TEST(a_sender_that_hears_nothing_asks_and_does_not_resend) {
    begin_open();
    end_write(ada, bytes_of("lost"));
    CHECK(pass(ada, NULL) == 4);
    const uint64_t waits[] = {200, 400, 800, 1000, 1000};
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        CHECK(end_deadline(ada) == now + waits[i]);
        now += waits[i];
        CHECK(pass(ada, NULL) == 0);
    }
    now = end_deadline(ada);
    converse();
    CHECK(same_bytes(end_peek(bob), bytes_of("lost")));
}

TEST(a_resume_recovers_both_directions_with_no_timer) {
    begin_open();
    end_write(ada, bytes_of("there"));
    end_write(bob, bytes_of("back"));
    CHECK(pass(ada, NULL) && pass(bob, NULL));
    end_rouse(ada, now);
    converse();
    CHECK(same_bytes(end_peek(bob), bytes_of("there")) && same_bytes(end_peek(ada), bytes_of("back")));
}

static uint64_t time_to_give_up(void) {
    uint64_t start = now;
    for (pass(ada, NULL); !end_is_cut(ada); pass(ada, NULL))
        now = end_deadline(ada);
    CHECK(ada->state & END_GONE);
    return now - start;
}

TEST(patience_depends_on_what_is_known_of_the_peer) {
    begin();
    CHECK(time_to_give_up() / 1000 == 5);
    begin_open();
    CHECK(time_to_give_up() == 40000);
    begin_open();
    end_orphan(ada, now);
    CHECK(time_to_give_up() == 2000);
}

TEST(gone_is_a_reset_unless_every_byte_came_before_it) {
    for (int is_whole = 0; is_whole <= 1; is_whole++) {
        begin_open();
        end_write(ada, bytes_of("last"));
        pass(ada, is_whole ? bob : NULL);
        end_close(ada);
        pass(ada, bob);
        end_abandon(ada);
        pass(ada, bob);
        end_consume(bob, end_peek(bob).size);
        CHECK(end_is_finished(bob) == is_whole && end_is_cut(bob) == !is_whole);
    }
}

TEST(a_reset_waits_for_the_bytes_before_it) {
    begin_open();
    end_write(ada, bytes_of("half"));
    pass(ada, NULL);
    end_reset(ada, STREAM_REFUSED);
    converse();
    CHECK(!end_is_cut(bob) && same_bytes(end_peek(bob), bytes_of("half")));
    end_consume(bob, 4);
    CHECK(end_is_cut(bob) && !end_is_finished(bob) && end_is_settled(ada));
}

TEST(writing_to_an_end_that_has_left_is_a_reset) {
    begin_open();
    end_close(ada);
    end_leave(ada);
    converse();
    CHECK(end_is_finished(bob) && !end_is_cut(bob));
    end_write(bob, bytes_of("anyone?"));
    CHECK(end_is_cut(bob));
}

TEST(an_acknowledgement_of_bytes_never_written_ends_the_stream) {
    begin_open();
    end_receive(ada, &(struct segment){.state = END_OPENED, .ack = 1}, now);
    CHECK(end_is_cut(ada) && ada->state & END_GONE);
}
