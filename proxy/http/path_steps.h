// The things that one server or another does to a path before it looks the path up.
#pragma once

#include "base/buffer.h"

enum path_step {
    PATH_RESPELL,          // decode, but keep %2F and %25: this makes a reading
    PATH_DECODE,           // decode everything
    PATH_DECODE_LOOSELY,   // take %u002e and overlong UTF-8 for the ASCII that they imitate
    PATH_TURN_BACKSLASHES, // take "\" for "/"
    PATH_DROP_PARAMETERS,  // drop from ";" to the end of each segment
    PATH_DROP_LINE_SPACE,  // drop tabs and line ends, as URL parsers do
    PATH_TRIM_SPACES,      // drop spaces at either end of a segment
    PATH_DROP_AUTHORITY,   // take "//x/a" for a URL without its scheme, whose path is "/a"
    PATH_MERGE_SLASHES,    // take "//" for "/"
    PATH_RESOLVE_DOTS,     // resolve "." and ".."
    PATH_END_AT_NUL,       // as C does
    PATH_END_AT_QUERY,     // end at "?" or "#", as the server behind a decoding proxy does
    PATH_STEP_COUNT,
};

// A set of steps has a bit for each.
static inline unsigned path_step_bit(enum path_step step) {
    return 1U << step;
}

// The set of steps that may change `path`. It is empty for an ordinary one.
unsigned path_steps_for(struct slice path);

// Puts the result in `out`, which is empty. `path` starts with "/", and so does the result.
void path_step_apply(enum path_step step, struct slice path, struct buffer *out);
