#include "net/pipe.h"

#include <fcntl.h>
#include <unistd.h>

bool pipe_open(struct pipe *pipe) {
    int ends[2];
    if (!pipe->is_open && pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0)
        *pipe = (struct pipe){.is_open = true, .outlet = ends[0], .inlet = ends[1]};
    return pipe->is_open;
}

void pipe_close(struct pipe *pipe) {
    if (!pipe->is_open)
        return;
    close(pipe->outlet);
    close(pipe->inlet);
    *pipe = (struct pipe){0};
}

ssize_t pipe_fill(struct pipe *pipe, int socket, size_t most) {
    assert(pipe->held == 0); // or one connection's bytes would reach another
    ssize_t count = splice(socket, NULL, pipe->inlet, NULL, most, SPLICE_F_NONBLOCK);
    pipe->held = count < 0 ? 0 : (size_t)count;
    return count;
}

ssize_t pipe_pour(struct pipe *pipe, int socket) {
    ssize_t count = splice(pipe->outlet, NULL, socket, NULL, pipe->held, SPLICE_F_NONBLOCK);
    pipe->held -= count < 0 ? 0 : (size_t)count;
    return count;
}

void pipe_empty(struct pipe *pipe, struct buffer *out) {
    if (pipe->held == 0)
        return;
    char *room = buffer_reserve(out, pipe->held);
    if (room && read(pipe->outlet, room, pipe->held) == (ssize_t)pipe->held) {
        buffer_commit(out, pipe->held);
        pipe->held = 0;
    } else {
        out->failed = true;
        pipe_close(pipe);
    }
}
