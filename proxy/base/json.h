// Writing JSON text by hand, for the request path. Reading is jansson's job.
#pragma once

#include "base/buffer.h"

// No byte of input becomes more than this many.
enum {
    JSON_EXPANSION = 6
};

// Appends any bytes as a quoted string of valid UTF-8 that is harmless in a terminal: controls and
// characters that hide or reorder text are escaped, and a byte that is not UTF-8 reads as \xNN.
void json_append_string(struct buffer *out, struct slice text);

// The same without the quotes, for a string that is built in pieces.
void json_append_characters(struct buffer *out, struct slice text);

// Whether `text` is valid UTF-8 with none of the controls and hidden characters above.
bool json_is_harmless(struct slice text);
