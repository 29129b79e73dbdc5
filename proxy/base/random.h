// Random bytes from the kernel. They cannot fail: without them the process stops.
#pragma once

#include "base/language.h"

void random_fill(void *bytes, size_t count);

// Fills `text` with `size - 1` lower-case hexadecimal digits and a NUL.
void random_hex(char *text, size_t size);
