#include "h2/guard.h"

#include <nghttp2/nghttp2.h>

enum {
    REFILL_US = 10 * 1000 * 1000, // from nothing to a whole burst
    FRAME_SIZE = 16384,           // the largest that a peer may send
    SPARE_CONTINUATIONS = 8,
    CONTROLS_PER_FRAME = 4,
    BYTES_PER_CONTROL = 256,
    ANSWERS_DUE_LIMIT = 1 << 20, // high, since a client may get far ahead of its own reading
};

static bool spend(struct allowance *allowance, int64_t now_us) {
    size_t elapsed_us = size_min((size_t)(now_us - allowance->filled_us), REFILL_US);
    size_t earned = (size_t)((uint64_t)elapsed_us * allowance->burst / REFILL_US);
    if (earned)
        allowance->filled_us = now_us;
    allowance->left = size_min(allowance->left + earned, allowance->burst);
    if (allowance->left == 0)
        return false;
    allowance->left--;
    return true;
}

void h2_guard_init(struct h2_guard *guard, bool expects_preface, const struct limits *limits,
                   int64_t now_us) {
    *guard = (struct h2_guard){
        .preface = expects_preface ? SLICE(NGHTTP2_CLIENT_MAGIC) : (struct slice){0},
        // A head that is somewhat too large is still read, so that it can be told so.
        .continuation_limit = 2 * limits->head_bytes / FRAME_SIZE + SPARE_CONTINUATIONS,
        .controls = {limits->control_frames, limits->control_frames, now_us},
        .resets = {limits->resets, limits->resets, now_us},
    };
}

static bool carries_head(uint8_t type) {
    return type == NGHTTP2_HEADERS || type == NGHTTP2_PUSH_PROMISE || type == NGHTTP2_CONTINUATION;
}

static bool object(struct h2_offence *offence, uint32_t code, const char *detail) {
    *offence = (struct h2_offence){code, detail};
    return false;
}

// For a frame that carried nothing.
static bool charge(struct h2_guard *guard, int64_t now_us, struct h2_offence *offence) {
    if (guard->answers_due) {
        guard->answers_due--;
        return true;
    }
    return spend(&guard->controls, now_us) ||
           object(offence, NGHTTP2_ENHANCE_YOUR_CALM,
                  "more HTTP/2 frames carried nothing than limits.control_frames allows");
}

// Whether the frame whose header is now whole may pass.
static bool check_frame(struct h2_guard *guard, int64_t now_us, struct h2_offence *offence) {
    const uint8_t *header = guard->header;
    uint8_t type = header[3], flags = header[4];
    guard->payload_left = (size_t)header[0] << 16 | (size_t)header[1] << 8 | header[2];
    if (!guard->has_begun && type != NGHTTP2_SETTINGS)
        return object(offence, NGHTTP2_PROTOCOL_ERROR, "HTTP/2 did not begin with SETTINGS");
    guard->has_begun = true;
    if (carries_head(type)) {
        guard->idle_frames += type != NGHTTP2_CONTINUATION;
        guard->head_goes_on = !(flags & NGHTTP2_FLAG_END_HEADERS);
        guard->continuations = type == NGHTTP2_CONTINUATION ? guard->continuations + 1 : 0;
        return guard->continuations <= guard->continuation_limit ||
               object(offence, NGHTTP2_ENHANCE_YOUR_CALM,
                      "a head was spread over too many HTTP/2 frames");
    }
    return (type == NGHTTP2_DATA && guard->payload_left) || charge(guard, now_us, offence);
}

static bool skip_preface(struct h2_guard *guard, struct slice *bytes) {
    struct slice due = slice_first(guard->preface, bytes->length);
    guard->preface = slice_after(guard->preface, due.length);
    return slice_skip(bytes, due);
}

struct slice h2_guard_pass(struct h2_guard *guard, struct slice bytes, int64_t now_us,
                           struct h2_offence *offence) {
    struct slice rest = bytes;
    if (!skip_preface(guard, &rest)) {
        object(offence, NGHTTP2_PROTOCOL_ERROR, "the HTTP/2 preface is wrong");
        return (struct slice){0};
    }
    for (;;) {
        size_t skipped = size_min(guard->payload_left, rest.length);
        guard->payload_left -= skipped;
        rest = slice_after(rest, skipped);
        bool ends_head = skipped && carries_head(guard->header[3]) && !guard->head_goes_on;
        if (rest.length == 0 || ends_head)
            return slice_first(bytes, bytes.length - rest.length);
        struct slice piece = slice_first(rest, H2_FRAME_HEADER_SIZE - guard->header_length);
        memcpy(&guard->header[guard->header_length], piece.data, piece.length);
        guard->header_length = (guard->header_length + piece.length) % H2_FRAME_HEADER_SIZE;
        if (guard->header_length == 0 && !check_frame(guard, now_us, offence))
            return slice_first(bytes, bytes.length - rest.length);
        rest = slice_after(rest, piece.length);
    }
}

void h2_guard_settle(struct h2_guard *guard, int64_t now_us, struct h2_offence *offence) {
    while (guard->idle_frames && !h2_guard_is_in_head(guard) && charge(guard, now_us, offence))
        guard->idle_frames--;
}

void h2_guard_note_sent(struct h2_guard *guard, size_t frame_length) {
    size_t earned = CONTROLS_PER_FRAME + frame_length / BYTES_PER_CONTROL;
    guard->answers_due = size_min(guard->answers_due + earned, ANSWERS_DUE_LIMIT);
}

bool h2_guard_note_reset(struct h2_guard *guard, int64_t now_us) {
    return spend(&guard->resets, now_us);
}

bool h2_guard_is_in_head(const struct h2_guard *guard) {
    return guard->head_goes_on || (guard->payload_left && carries_head(guard->header[3]));
}
