// Takes the framing off an HTTP/1 body. No I/O: it is shown bytes, and says how many it used.
#pragma once

#include "h1/parse.h"

enum h1_body_state {
    H1_BODY_MALFORMED,
    H1_BODY_DATA,
    H1_BODY_CHUNK_SIZE,
    H1_BODY_CHUNK_END,
    H1_BODY_TRAILERS, // the caller reads these, as it does a head
    H1_BODY_DONE,
};

struct h1_body {
    enum h1_framing framing;
    enum h1_body_state state;
    uint64_t remaining; // of the body, or of the chunk
    const char *problem;
};

void h1_body_start(struct h1_body *body, enum h1_framing framing, uint64_t length);

// Reads framing from the front of `received` up to the next data, of which `*data` gets at most
// `room` bytes, and perhaps none. Returns how many bytes were used, the data included.
size_t h1_body_read(struct h1_body *body, struct slice received, size_t room, struct slice *data);
