#include "http/path_steps.h"

#include "base/encoding.h"

static bool is_line_space(char c) {
    return c == '\t' || c == '\n' || c == '\r';
}

// Takes %u00XX, or an ASCII character spelled in two bytes of UTF-8, off the front of `rest`.
static bool take_imitation(struct slice *rest, char *imitated) {
    const char *at = rest->data;
    if (rest->length >= 2 && ((unsigned char)at[0] & 0xfe) == 0xc0 && (at[1] & 0xc0) == 0x80) {
        *imitated = (char)((at[0] & 1) << 6 | (at[1] & 0x3f));
        *rest = slice_after(*rest, 2);
        return true;
    }
    if (rest->length < 6 || !slice_equal_folded(slice_first(*rest, 4), SLICE("%u00")) ||
        hex_digit_value(at[4]) < 0 || hex_digit_value(at[5]) < 0)
        return false;
    *imitated = (char)(hex_digit_value(at[4]) * 16 + hex_digit_value(at[5]));
    *rest = slice_after(*rest, 6);
    return true;
}

static unsigned steps_for_percent(struct slice rest) {
    bool is_kept = slice_starts_with(rest, SLICE("%2F")) || slice_starts_with(rest, SLICE("%25"));
    char imitated = 0;
    return path_step_bit(PATH_DECODE) | (is_kept ? 0 : path_step_bit(PATH_RESPELL)) |
           (take_imitation(&rest, &imitated) ? path_step_bit(PATH_DECODE_LOOSELY) : 0);
}

static unsigned steps_for_segment(struct slice rest) {
    if (rest.length && rest.data[0] == '/')
        return path_step_bit(PATH_MERGE_SLASHES);
    size_t dots = 0;
    while (dots < 2 && dots < rest.length && rest.data[dots] == '.')
        dots++;
    return dots && (dots == rest.length || rest.data[dots] == '/')
               ? path_step_bit(PATH_RESOLVE_DOTS)
               : 0;
}

static bool is_at_segment_edge(struct slice path, size_t i) {
    return (i > 0 && path.data[i - 1] == '/') || i + 1 == path.length || path.data[i + 1] == '/';
}

unsigned path_steps_for(struct slice path) {
    static const uint16_t steps_by_byte[256] = {
        ['\\'] = 1 << PATH_TURN_BACKSLASHES, [';'] = 1 << PATH_DROP_PARAMETERS,
        ['\t'] = 1 << PATH_DROP_LINE_SPACE,  ['\n'] = 1 << PATH_DROP_LINE_SPACE,
        ['\r'] = 1 << PATH_DROP_LINE_SPACE,  ['\0'] = 1 << PATH_END_AT_NUL,
        ['?'] = 1 << PATH_END_AT_QUERY,      ['#'] = 1 << PATH_END_AT_QUERY,
        [0xc0] = 1 << PATH_DECODE_LOOSELY,   [0xc1] = 1 << PATH_DECODE_LOOSELY,
    };
    unsigned steps = slice_starts_with(path, SLICE("//")) ? path_step_bit(PATH_DROP_AUTHORITY) : 0;
    for (size_t i = 0; i < path.length; i++) {
        if (path.data[i] == '/')
            steps |= steps_for_segment(slice_after(path, i + 1));
        else if (path.data[i] == ' ' && is_at_segment_edge(path, i))
            steps |= path_step_bit(PATH_TRIM_SPACES);
        else if (path.data[i] == '%')
            steps |= steps_for_percent(slice_after(path, i));
        else
            steps |= steps_by_byte[(unsigned char)path.data[i]];
    }
    return steps;
}

static void respell(struct buffer *out, struct slice path) {
    while (path.length) {
        bool is_escape = path.data[0] == '%';
        char c = percent_next(&path);
        if (is_escape && (c == '/' || c == '%'))
            percent_encode(out, (struct slice){&c, 1});
        else
            buffer_append_byte(out, c);
    }
}

static void decode_loosely(struct buffer *out, struct slice path) {
    while (path.length) {
        char c = path.data[0];
        if (!take_imitation(&path, &c))
            path = slice_after(path, 1);
        buffer_append_byte(out, c);
    }
}

static void turn_backslashes(struct buffer *out, struct slice path) {
    for (size_t i = 0; i < path.length; i++)
        buffer_append_byte(out, (char)(path.data[i] == '\\' ? '/' : path.data[i]));
}

static void drop_parameters(struct buffer *out, struct slice path) {
    bool is_dropping = false;
    for (size_t i = 0; i < path.length; i++) {
        is_dropping = path.data[i] == ';' || (is_dropping && path.data[i] != '/');
        if (!is_dropping)
            buffer_append_byte(out, path.data[i]);
    }
}

static void drop_line_space(struct buffer *out, struct slice path) {
    for (size_t i = 0; i < path.length; i++)
        if (!is_line_space(path.data[i]))
            buffer_append_byte(out, path.data[i]);
}

static void trim_spaces(struct buffer *out, struct slice path) {
    path = slice_after(path, 1);
    for (bool more = true; more;) {
        struct slice segment;
        more = slice_split(path, '/', &segment, &path);
        buffer_append_byte(out, '/');
        buffer_append(out, slice_trim(segment));
    }
}

static void drop_authority(struct buffer *out, struct slice path) {
    struct slice authority;
    while (slice_skip(&path, SLICE("/")))
        continue;
    slice_split(path, '/', &authority, &path);
    buffer_append_byte(out, '/');
    buffer_append(out, path);
}

static void merge_slashes(struct buffer *out, struct slice path) {
    for (size_t i = 0; i < path.length; i++)
        if (i == 0 || path.data[i] != '/' || path.data[i - 1] != '/')
            buffer_append_byte(out, path.data[i]);
}

static void drop_last_segment(struct buffer *out) {
    struct slice kept = buffer_slice(out);
    while (kept.length && kept.data[kept.length - 1] != '/')
        kept.length--;
    if (kept.length && !out->failed)
        buffer_truncate(out, kept.length - 1);
}

// RFC 3986, section 5.2.4.
static void resolve_dots(struct buffer *out, struct slice path) {
    path = slice_after(path, 1);
    for (bool more = true; more;) {
        struct slice segment;
        more = slice_split(path, '/', &segment, &path);
        bool is_parent = slice_equal(segment, SLICE(".."));
        bool is_dots = is_parent || slice_equal(segment, SLICE("."));
        if (is_parent)
            drop_last_segment(out);
        if (!is_dots || !more)
            buffer_append_byte(out, '/');
        if (!is_dots)
            buffer_append(out, segment);
    }
}

static void end_at_nul(struct buffer *out, struct slice path) {
    buffer_append(out, slice_until(path, '\0'));
}

static void end_at_query(struct buffer *out, struct slice path) {
    buffer_append(out, slice_until(slice_until(path, '?'), '#'));
}

void path_step_apply(enum path_step step, struct slice path, struct buffer *out) {
    static void (*const steps[PATH_STEP_COUNT])(struct buffer *, struct slice) = {
        [PATH_RESPELL] = respell,
        [PATH_DECODE] = percent_decode,
        [PATH_DECODE_LOOSELY] = decode_loosely,
        [PATH_TURN_BACKSLASHES] = turn_backslashes,
        [PATH_DROP_PARAMETERS] = drop_parameters,
        [PATH_DROP_LINE_SPACE] = drop_line_space,
        [PATH_TRIM_SPACES] = trim_spaces,
        [PATH_DROP_AUTHORITY] = drop_authority,
        [PATH_MERGE_SLASHES] = merge_slashes,
        [PATH_RESOLVE_DOTS] = resolve_dots,
        [PATH_END_AT_NUL] = end_at_nul,
        [PATH_END_AT_QUERY] = end_at_query,
    };
    steps[step](out, path);
}
