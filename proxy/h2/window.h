// How much a peer may send on one stream ahead of what has been passed on, and so the most that is
// held for it. A window grows only while it is what keeps a distant peer waiting.
#pragma once

#include "h2/connection.h"

enum {
    H2_FIRST_WINDOW = 256 * 1024
};

struct h2_window {
    size_t size;
    size_t used; // since `since_us`
    int64_t since_us;
};

void h2_window_init(struct h2_window *window, int64_t now_us);
void h2_window_free(struct h2_window *window);

// Lets the peer send `count` more bytes on the stream. False when there is no memory.
MUST_USE bool h2_window_credit(struct h2_window *window, struct h2_connection *connection,
                               int32_t id, size_t count);
