#include "task/pace.h"
#include "unit.h"

static const int64_t second_us = 1000 * 1000;

static int take_all(struct pace *pace, int64_t now_us) {
    int count = 0;
    while (pace_take(pace, 50, now_us))
        count++;
    return count;
}

TEST(a_burst_is_followed_by_the_rate_and_a_long_rest_earns_no_more) {
    struct pace pace = {0};
    assert_int_equal(take_all(&pace, second_us), 50 * PACE_BURST_SECONDS);
    assert_int_equal(take_all(&pace, second_us), 0);
    assert_int_equal(take_all(&pace, 2 * second_us), 50);
    assert_int_equal(take_all(&pace, 9999 * second_us), 50 * PACE_BURST_SECONDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_is_followed_by_the_rate_and_a_long_rest_earns_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
