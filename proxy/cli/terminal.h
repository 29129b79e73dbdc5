// Showing other people's text in a terminal.
#pragma once

#include "base/buffer.h"

// Appends any bytes, with \xNN in place of what a terminal would obey or cannot show: controls,
// marks that hide or reorder text, and invalid UTF-8. Returns the number of columns that they take.
size_t terminal_append(struct buffer *out, struct slice text);
