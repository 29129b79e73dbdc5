// The one writer of HTTP/1.1. Framing comes from its arguments, never from a head's fields.
#pragma once

#include "base/buffer.h"
#include "h1/parse.h"
#include "http/host.h"

enum h1_connection_field {
    H1_SAY_NOTHING,
    H1_SAY_CLOSE,
    H1_SAY_KEEP_ALIVE,
};

void h1_write_request(struct buffer *out, const struct head *request, enum h1_framing framing,
                      enum h1_connection_field connection);
// The same to a proxy, for an http:// URL at `target`. `login` may be empty.
void h1_write_proxy_request(struct buffer *out, const struct head *request,
                            const struct destination *target, struct slice login,
                            enum h1_framing framing, enum h1_connection_field connection);

// Every response starts with these bytes, which the caller writes: it may send them early.
#define H1_RESPONSE_OPENING "HTTP/1.1 "
void h1_write_response(struct buffer *out, const struct head *response, enum h1_framing framing,
                       enum h1_connection_field connection);

void h1_write_data(struct buffer *out, struct slice data, enum h1_framing framing);

// Ends a chunked body. `trailers` may be NULL.
void h1_write_last_chunk(struct buffer *out, const struct head *trailers);
