#include "h2/window.h"

#include "base/clock.h"

enum {
    LARGEST_WINDOW = 8 * 1024 * 1024,
    GROWTH_LIMIT = 128 * 1024 * 1024, // over all of a worker's streams
    // Credit goes out when half is used, so a window that binds lasts one or two round trips.
    BINDING_ROUND_TRIPS = 3,
    NEAR_US = 2000, // a peer that close is not held back by the first window
};

static _Thread_local size_t growth;

void h2_window_init(struct h2_window *window, int64_t now_us) {
    *window = (struct h2_window){.size = H2_FIRST_WINDOW, .since_us = now_us};
}

void h2_window_free(struct h2_window *window) {
    growth -= window->size - H2_FIRST_WINDOW;
}

static bool is_binding(struct h2_window *window, int64_t round_trip_us) {
    int64_t now_us = clock_steady_us(), lasted_us = now_us - window->since_us;
    window->since_us = now_us;
    window->used = 0;
    return round_trip_us > NEAR_US && lasted_us < BINDING_ROUND_TRIPS * round_trip_us;
}

bool h2_window_credit(struct h2_window *window, struct h2_connection *connection, int32_t id,
                      size_t count) {
    if (nghttp2_session_consume_stream(connection->session, id, count) != 0)
        return false;
    window->used += count;
    if (window->used < window->size || !is_binding(window, connection->round_trip_us) ||
        window->size == LARGEST_WINDOW || growth + window->size > GROWTH_LIMIT)
        return true;
    growth += window->size;
    window->size *= 2;
    return nghttp2_session_set_local_window_size(connection->session, 0, id,
                                                 (int32_t)window->size) == 0;
}
