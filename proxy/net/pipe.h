// A pipe that splice() moves bytes through. All the connections of one loop share one, so whoever
// fills it empties it before anything else runs.
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

// All zeroes is a pipe that is not open.
struct pipe {
    bool is_open;
    int outlet, inlet;
    size_t held;
};

// Does nothing to a pipe that is open. False if the system has none to give.
MUST_USE bool pipe_open(struct pipe *pipe);
// Discards what it holds.
void pipe_close(struct pipe *pipe);

// Each returns the count, or -1 and errno.
ssize_t pipe_fill(struct pipe *pipe, int socket, size_t most);
// splice() has no MSG_NOSIGNAL, so the process must ignore SIGPIPE.
ssize_t pipe_pour(struct pipe *pipe, int socket);

// Appends what it holds to `out`, or fails `out`. Either way it then holds nothing.
void pipe_empty(struct pipe *pipe, struct buffer *out);
