// Writing JSON text by hand, for the request path. Reading is jansson's job.
#pragma once

#include "base/buffer.h"

// Appends any bytes as a quoted string of valid UTF-8 that is harmless in a terminal.
void json_append_string(struct buffer *out, struct slice text);
