#include "base/clock.h"
#include "h2/window.h"
#include "unit.h"

// Far longer than any test run, so that every window is used up within it.
static const int64_t distant_us = 3600LL * 1000000;
static const size_t mebibyte = (size_t)1024 * 1024;

static size_t size_after_use(struct h2_window *window, int64_t round_trip_us) {
    struct h2_connection connection = {.round_trip_us = round_trip_us};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    assert_int_equal(nghttp2_session_callbacks_new(&callbacks), 0);
    assert_int_equal(nghttp2_option_new(&options), 0);
    nghttp2_option_set_no_auto_window_update(options, 1);
    assert_int_equal(nghttp2_session_client_new2(&connection.session, callbacks, NULL, options), 0);
    for (int i = 0; i < 10; i++)
        assert_true(h2_window_credit(window, &connection, 1, window->size));
    nghttp2_session_del(connection.session);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return window->size;
}

TEST(a_window_grows_only_for_a_distant_peer) {
    struct h2_window window;
    h2_window_init(&window, clock_steady_us());
    assert_int_equal(size_after_use(&window, 100), H2_FIRST_WINDOW);
    assert_int_equal(size_after_use(&window, distant_us), 8 * mebibyte);
    h2_window_free(&window);
}

TEST(a_workers_windows_share_one_bound) {
    struct h2_window windows[40];
    for (int round = 0; round < 2; round++) {
        size_t growth = 0;
        for (size_t i = 0; i < COUNT_OF(windows); i++) {
            h2_window_init(&windows[i], clock_steady_us());
            growth += size_after_use(&windows[i], distant_us) - H2_FIRST_WINDOW;
        }
        assert_int_equal(growth, 128 * mebibyte);
        for (size_t i = 0; i < COUNT_OF(windows); i++)
            h2_window_free(&windows[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_grows_only_for_a_distant_peer),
        cmocka_unit_test(a_workers_windows_share_one_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
