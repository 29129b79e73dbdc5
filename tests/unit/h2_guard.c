#include <nghttp2/nghttp2.h>

#include "h2/guard.h"
#include "unit.h"

#define SETTINGS "\0\0\0\4\0\0\0\0\0"
#define PING              \
    "\0\0\10\6\0\0\0\0\0" \
    "12345678"
#define EMPTY_DATA "\0\0\0\0\0\0\0\0\1"
#define DATA "\0\0\1\0\0\0\0\0\1x"
#define OPEN_HEADERS "\0\0\1\1\0\0\0\0\1x"
#define CONTINUATION "\0\0\0\11\0\0\0\0\1"
#define LAST_CONTINUATION "\0\0\1\11\4\0\0\0\1x"

static const int64_t second_us = 1000000;

static bool passes(struct h2_guard *guard, struct slice bytes, int64_t now_us) {
    struct h2_offence offence = {0};
    while (bytes.length && !offence.detail)
        bytes = slice_after(bytes, h2_guard_pass(guard, bytes, now_us, &offence).length);
    return offence.detail == NULL;
}

// Past its SETTINGS, which has cost one of the ten.
static struct h2_guard begun(void) {
    struct limits limits = limits_default;
    limits.control_frames = limits.resets = 10;
    struct h2_guard guard;
    h2_guard_init(&guard, false, &limits, 0);
    assert_true(passes(&guard, SLICE(SETTINGS), 0));
    return guard;
}

static size_t count_passing(struct h2_guard guard, struct slice frame, int64_t now_us) {
    size_t count = 0;
    while (count < 1000 && passes(&guard, frame, now_us))
        count++;
    return count;
}

TEST(frames_are_followed_wherever_they_are_cut) {
    struct slice bytes = SLICE(NGHTTP2_CLIENT_MAGIC SETTINGS PING DATA OPEN_HEADERS);
    for (size_t cut = 0; cut <= bytes.length; cut++) {
        struct h2_guard guard;
        h2_guard_init(&guard, true, &limits_default, 0);
        assert_true(passes(&guard, slice_first(bytes, cut), 0));
        assert_true(passes(&guard, slice_after(bytes, cut), 0));
        assert_int_equal(guard.controls.left, limits_default.control_frames - 2);
        assert_true(h2_guard_is_in_head(&guard));
        assert_true(passes(&guard, slice_first(SLICE(LAST_CONTINUATION), 9), 0));
        assert_true(h2_guard_is_in_head(&guard));
        assert_true(passes(&guard, SLICE("x"), 0));
        assert_false(h2_guard_is_in_head(&guard));
    }
}

TEST(a_connection_begins_with_its_preface_and_settings) {
    struct h2_guard guard;
    h2_guard_init(&guard, true, &limits_default, 0);
    assert_false(passes(&guard, SLICE("PRI * HTTP/2.1"), 0));
    h2_guard_init(&guard, false, &limits_default, 0);
    assert_false(passes(&guard, SLICE("HTTP/1.1 400 Bad Request\r\n"), 0));
}

TEST(only_frames_that_carry_nothing_are_rationed) {
    assert_int_equal(count_passing(begun(), SLICE(PING), 0), 9);
    assert_int_equal(count_passing(begun(), SLICE(EMPTY_DATA), 0), 9);
    assert_int_equal(count_passing(begun(), SLICE(DATA), 0), 1000);
}

TEST(what_precedes_an_offence_still_passes) {
    struct h2_guard guard = begun();
    struct h2_offence offence = {0};
    guard.controls.left = 0;
    assert_int_equal(h2_guard_pass(&guard, SLICE(DATA PING DATA), 0, &offence).length, 10);
    assert_int_equal(offence.code, NGHTTP2_ENHANCE_YOUR_CALM);
}

TEST(time_restores_a_burst_and_traffic_earns_more) {
    struct h2_guard guard = begun();
    guard.controls.left = 0;
    assert_int_equal(count_passing(guard, SLICE(PING), 3 * second_us), 3);
    assert_int_equal(count_passing(guard, SLICE(PING), 3600 * second_us), 10);
    h2_guard_note_sent(&guard, 16384);
    assert_int_equal(count_passing(guard, SLICE(PING), 0), 68);
}

TEST(it_stops_after_each_head) {
    struct h2_guard guard = begun();
    struct h2_offence offence = {0};
    struct slice bytes = SLICE(DATA OPEN_HEADERS LAST_CONTINUATION DATA);
    assert_int_equal(h2_guard_pass(&guard, bytes, 0, &offence).length, 30);
    assert_null(offence.detail);
}

TEST(traffic_earns_no_resets) {
    struct h2_guard guard = begun();
    for (int i = 0; i < 10; i++)
        assert_true(h2_guard_note_reset(&guard, 0));
    h2_guard_note_sent(&guard, 16384);
    assert_false(h2_guard_note_reset(&guard, 0));
    assert_true(h2_guard_note_reset(&guard, second_us));
}

TEST(continuations_are_counted_for_each_head) {
    struct h2_guard guard = begun();
    for (int i = 0; i < 100; i++)
        assert_true(passes(&guard, SLICE(OPEN_HEADERS CONTINUATION LAST_CONTINUATION), 0));
    assert_true(passes(&guard, SLICE(OPEN_HEADERS), 0));
    assert_int_equal(count_passing(guard, SLICE(CONTINUATION), 0), 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_followed_wherever_they_are_cut),
        cmocka_unit_test(a_connection_begins_with_its_preface_and_settings),
        cmocka_unit_test(only_frames_that_carry_nothing_are_rationed),
        cmocka_unit_test(what_precedes_an_offence_still_passes),
        cmocka_unit_test(time_restores_a_burst_and_traffic_earns_more),
        cmocka_unit_test(it_stops_after_each_head),
        cmocka_unit_test(traffic_earns_no_resets),
        cmocka_unit_test(continuations_are_counted_for_each_head),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
