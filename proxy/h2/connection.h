// What the two roles of an HTTP/2 connection share: nghttp2's session, fed by a job of its own.
// Only h2/ uses this; others see h2/server.h and h2/client.h.
//
// Streams only queue what they are given, and wake that job. It runs after every exchange that one
// read has woken, so their frames leave in one write.
#pragma once

#include "h2/fields.h"
#include "h2/guard.h"
#include "h2/setup.h"

struct h2_stream;

// All but `is_server` are called from inside nghttp2's callbacks, or a stream's.
struct h2_role {
    bool is_server;
    // A head that is not trailers is whole, or never will be. Takes it.
    void (*take_head)(struct h2_stream *stream, struct h2_head *head);
    void (*send_head)(struct h2_stream *stream, const struct head *head);
};

struct h2_connection {
    const struct h2_role *role;
    nghttp2_session *session;
    struct channel *channel; // borrowed
    const struct limits *limits;
    struct job job;
    struct job *owner; // or NULL
    const atomic_bool *halt;
    struct timer head_timer;
    struct timer pause; // of reading, until the loop has had a turn
    struct h2_guard guard;

    struct list streams, spent; // the second are freed once no callback is on the stack
    size_t stream_count, counted_streams;
    size_t unclaimed, unclaimed_bytes; // of requests that the owner has yet to take
    size_t queued_bytes;               // of heads that its job has yet to write

    int64_t opened_us, heard_us, round_trip_us;
    bool has_settings;    // the peer's
    bool awaits_settings; // and sends no request before them
    bool is_blocked;      // its streams have been told that there is no room
    bool is_retired;      // it is to get no new stream
    bool wants_h1;        // as the peer's GOAWAY said
    bool is_over;
    struct fault fault; // what it ended for; worded for a client
    char detail[192];
};

// Queues its settings. Whatever it returns, call h2_connection_close().
MUST_USE bool h2_connection_open(struct h2_connection *connection, const struct h2_role *role,
                                 const struct h2_setup *setup);
// Sends what can go and then GOAWAY, and frees its streams, of which none is lent.
void h2_connection_close(struct h2_connection *connection);

// Reads and writes now, as its job would.
void h2_connection_advance(struct h2_connection *connection);
// Has its job run, if nghttp2 has something to send.
void h2_connection_wake(struct h2_connection *connection);
void h2_connection_wake_streams(struct h2_connection *connection);

// The owner is taking a request with a head of this size, so reading may soon go on.
void h2_connection_note_claim(struct h2_connection *connection, size_t bytes);

// Whether its streams may be given more. If not, they are woken when they may.
bool h2_connection_has_room(struct h2_connection *connection);

// Notes why it ends, unless that is known already, and has a GOAWAY say so.
void h2_connection_fail(struct h2_connection *connection, uint32_t code, struct fault fault);

// callbacks.c
void h2_callbacks_set(nghttp2_session_callbacks *callbacks);
