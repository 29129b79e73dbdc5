// What an HTTP/2 connection is made from, in either role. All of it is borrowed.
#pragma once

#include <stdatomic.h>

#include "http/limits.h"
#include "net/channel.h"

struct h2_setup {
    struct channel *channel;
    const struct limits *limits;
    // Once any thread has set this, no more of a relayed body leaves, not even what was queued.
    const atomic_bool *halt;
};
