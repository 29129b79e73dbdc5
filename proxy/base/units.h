// Quantities as people write them. On failure `*problem` is a constant phrase with an example.
#pragma once

#include "base/slice.h"

// "90s", "15m", "1h30m", "2d", "250ms", "1.5h", "10 minutes". A unit is required.
MUST_USE bool units_parse_duration(struct slice text, int64_t *milliseconds, const char **problem);

// "4096", "64KiB", "50MB", "1.5 GB". kB is 1000 bytes and KiB is 1024.
MUST_USE bool units_parse_size(struct slice text, uint64_t *bytes, const char **problem);
