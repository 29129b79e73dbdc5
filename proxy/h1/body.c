#include "h1/body.h"

#include "base/encoding.h"

enum {
    CHUNK_LINE_LIMIT = 4096
};

void h1_body_start(struct h1_body *body, enum h1_framing framing, uint64_t length) {
    static const enum h1_body_state first_state[] = {
        [H1_NO_BODY] = H1_BODY_DONE,
        [H1_SIZED] = H1_BODY_DATA,
        [H1_CHUNKED] = H1_BODY_CHUNK_SIZE,
        [H1_UNTIL_CLOSE] = H1_BODY_DATA,
    };
    *body = (struct h1_body){.framing = framing,
                             .state = first_state[framing],
                             .remaining = framing == H1_SIZED ? length : UINT64_MAX};
}

static size_t refuse(struct h1_body *body, const char *problem) {
    body->state = H1_BODY_MALFORMED;
    body->problem = problem;
    return 0;
}

// Extensions are checked and dropped.
static size_t read_chunk_size(struct h1_body *body, struct slice received) {
    struct slice line, rest, digits, extensions;
    if (!slice_split(slice_first(received, CHUNK_LINE_LIMIT), '\n', &line, &rest))
        return line.length < CHUNK_LINE_LIMIT ? 0 : refuse(body, "a chunk's size line is too long");
    if (!slice_ends_with(line, SLICE("\r")))
        return refuse(body, "a chunk's size line ends in LF without CR");
    if (slice_split(slice_first(line, line.length - 1), ';', &digits, &extensions))
        while (slice_ends_with(digits, SLICE(" ")) || slice_ends_with(digits, SLICE("\t")))
            digits.length--;
    if (digits.length == 0 || !http_is_field_value(extensions))
        return refuse(body, "a chunk's size line is malformed");
    uint64_t size = 0;
    for (size_t i = 0; i < digits.length; i++) {
        int digit = hex_digit_value(digits.data[i]);
        if (digit < 0 || size > INT64_MAX / 16)
            return refuse(body, "a chunk's size is not a hexadecimal number below 2^63");
        size = size * 16 + (uint64_t)digit;
    }
    body->remaining = size;
    body->state = size ? H1_BODY_DATA : H1_BODY_TRAILERS;
    return line.length + 1;
}

static size_t read_chunk_end(struct h1_body *body, struct slice received) {
    if (!slice_starts_with(SLICE("\r\n"), slice_first(received, 2)))
        return refuse(body, "a chunk is longer than its size");
    if (received.length < 2)
        return 0;
    body->state = H1_BODY_CHUNK_SIZE;
    return 2;
}

size_t h1_body_read(struct h1_body *body, struct slice received, size_t room, struct slice *data) {
    size_t used = 0;
    *data = (struct slice){0};
    if (body->state == H1_BODY_CHUNK_END)
        used += read_chunk_end(body, received);
    if (body->state == H1_BODY_CHUNK_SIZE)
        used += read_chunk_size(body, slice_after(received, used));
    if (body->state != H1_BODY_DATA)
        return used;
    *data = slice_first(slice_after(received, used),
                        body->remaining < room ? (size_t)body->remaining : room);
    body->remaining -= data->length;
    if (body->remaining == 0)
        body->state = body->framing == H1_CHUNKED ? H1_BODY_CHUNK_END : H1_BODY_DONE;
    return used + data->length;
}
