// Watches a peer's frames on their way to nghttp2, for those that cost us work and carry nothing.
#pragma once

#include "base/slice.h"
#include "http/limits.h"

enum {
    H2_FRAME_HEADER_SIZE = 9
};

// How many more of something a peer may send. It fills up again with time, up to `burst`.
struct allowance {
    size_t left, burst;
    int64_t filled_us;
};

struct h2_guard {
    struct slice preface; // what has yet to come of it
    uint8_t header[H2_FRAME_HEADER_SIZE];
    size_t header_length, payload_left;
    bool has_begun;
    bool head_goes_on; // in a further frame
    size_t continuations, continuation_limit;
    size_t idle_frames; // that only nghttp2 could tell carried nothing, and are yet to be charged
    struct allowance controls, resets;
    size_t answers_due; // further control frames, which what we have sent has earned
};

// Why a connection must end. `detail` is constant, and NULL if nothing is wrong.
struct h2_offence {
    uint32_t code; // for GOAWAY
    const char *detail;
};

void h2_guard_init(struct h2_guard *guard, bool expects_preface, const struct limits *limits,
                   int64_t now_us);

// Returns the start of `bytes`: up to the end of a head, or up to an offence, which it sets, or
// all.
struct slice h2_guard_pass(struct h2_guard *guard, struct slice bytes, int64_t now_us,
                           struct h2_offence *offence);

// Charges for `idle_frames`, once nghttp2 has read what passed. A head is among them until it has
// found its stream.
void h2_guard_settle(struct h2_guard *guard, int64_t now_us, struct h2_offence *offence);

// A peer answers what we send with window updates, pings and resets, so that earns it more of them.
void h2_guard_note_sent(struct h2_guard *guard, size_t frame_length);

// For a stream that the peer reset, made us reset, or sent too large a head on. False if that was
// one too many.
MUST_USE bool h2_guard_note_reset(struct h2_guard *guard, int64_t now_us);

// Whether a head has begun and not ended. No other frame can come until it has.
bool h2_guard_is_in_head(const struct h2_guard *guard);
