// What the two roles of an HTTP/1 connection share: reading heads, and bodies in both directions.
// Only h1/ uses this; others see h1/server.h and h1/client.h.
#pragma once

#include "h1/body.h"
#include "http/stream.h"
#include "net/channel.h"

struct h1_connection {
    struct stream stream;
    struct channel *channel; // borrowed
    const struct limits *limits;
    struct timer timer;
    bool persistent;

    // The incoming message:
    struct h1_scan scan;
    struct h1_message message;
    struct arena arena; // for trailers, and a response's head
    struct h1_body body;
    size_t lent; // input that the last part still points at
    bool received_end;

    // The outgoing one:
    enum h1_framing framing;
    bool sent_end;
};

void h1_connection_init(struct h1_connection *connection, const struct stream_type *type,
                        struct channel *channel, const struct limits *limits, struct job *job);
// Forgets the last messages, frees what they held, and from now on wakes `job`.
void h1_connection_reset(struct h1_connection *connection, struct job *job);

// Faults are worded for a client: REASON_BAD_REQUEST, _HEAD_TOO_LARGE, or _CLIENT_CLOSED.

// True once `message` holds a head or a fault.
bool h1_read_head(struct h1_connection *connection, enum h1_section section, struct arena *arena);
// DATA, TRAILERS, END once, ABORT, or NOTHING.
struct part h1_read_body(struct h1_connection *connection, size_t room);

// DATA, TRAILERS, END or ABORT.
void h1_send_body(struct h1_connection *connection, const struct part *part);
size_t h1_room(const struct stream *stream);
bool h1_flush(struct stream *stream);
