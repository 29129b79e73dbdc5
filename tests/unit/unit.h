// What every unit test includes: cmocka, and assertions on slices.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/slice.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_slice_equal(actual, expected)                                      \
    do {                                                                          \
        struct slice got_ = (actual);                                             \
        const char *wanted_ = (expected);                                         \
        if (!slice_equal(got_, slice_of(wanted_)))                                \
            fail_msg("got \"%.*s\", wanted \"%s\"", SLICE_FORMAT(got_), wanted_); \
    } while (0)
