// A request's path as servers may read it, and the patterns that rules match against it.
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct path {
    struct slice original; // what is forwarded and recorded
};

struct path_pattern {
    struct slice text;
};

// `original` is the target up to its "?", starting with "/" or being "*", and must outlive `path`.
// On failure `*problem` is a constant phrase that says why, or NULL if there was no memory.
MUST_USE bool path_parse(struct slice original, struct arena *arena, struct path *path,
                         const char **problem);

// The error says what is wrong and shows the fix.
MUST_USE bool path_pattern_parse(struct slice text, struct arena *arena,
                                 struct path_pattern *pattern, struct error *error);
