// A request's path as servers may read it, and the patterns that rules match against it.
//
// Servers differ on what they decode, resolve and strip, and in which order. So a path has a set of
// readings: all that those steps can make of it. A reading is decoded, except that a slash inside a
// segment is spelled %2F, and a percent sign %25.
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum {
    PATH_PATTERN_LIMIT = 1024,
    PATH_MEMO_COUNT = 509,
};

// What one pattern made of each reading. A request is judged again for each of its addresses, and
// a long path is not worth matching twice. Patterns must outlive the path.
struct path_memo {
    const struct path_pattern *pattern;
    bool is_sure;
    uint64_t tried, matched; // a bit for each reading
};

struct path {
    struct slice original;        // what is forwarded and recorded
    const struct slice *readings; // NULL if `original` is the only one; see path_reading()
    size_t reading_count;         // at least 1
    bool is_tangled;              // it had too many readings to list, so it may be any path
    struct path_memo *memos;      // NULL for a short path
};

struct path_pattern {
    struct slice text;  // as it was written
    struct slice glob;  // spelled as a reading is
    struct slice split; // the same with "/" for each %2F; empty if there is none
    uint32_t rank;      // greater for a more specific pattern, and 0 for "/**"
};

// `original` is the target up to its "?", starting with "/" or being "*", and must outlive `path`.
// On failure `*problem` is a constant phrase that says why, or NULL if there was no memory.
// A short path that has nothing to decode or resolve takes nothing from `arena`.
MUST_USE bool path_parse(struct slice original, struct arena *arena, struct path *path,
                         const char **problem);

// The first is the most literal. "*" and a tangled path have one, the empty one, which only "/**"
// matches.
static inline struct slice path_reading(const struct path *path, size_t index) {
    assert(index < path->reading_count);
    return path->readings ? path->readings[index] : path->original;
}

// The error says what is wrong and shows the fix.
MUST_USE bool path_pattern_parse(struct slice text, struct arena *arena,
                                 struct path_pattern *pattern, struct error *error);

// Whether the pattern surely matches that reading. This is the test for an allow.
bool path_pattern_matches(const struct path_pattern *pattern, const struct path *path,
                          size_t reading);

// Whether it might, at a server that ignores case or a final slash. This is the test for a denial.
bool path_pattern_catches(const struct path_pattern *pattern, const struct path *path,
                          size_t reading);

// Whether some path matches both.
bool path_patterns_overlap(const struct path_pattern *a, const struct path_pattern *b);
