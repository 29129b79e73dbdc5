// Wildcards over paths. "*" stands for any bytes but "/", and "**" for any bytes. Where "**" is a
// whole segment it may also stand for no segment at all: "/a/**" matches "/a".
//
// A glob has at most PATH_PATTERN_LIMIT bytes, and no "***".
#pragma once

#include "base/slice.h"

enum glob_case {
    GLOB_EXACT_CASE,
    GLOB_ANY_CASE, // of ASCII letters
};

// Reads `text` once and never goes back, whatever the glob.
bool glob_matches(struct slice glob, struct slice text, enum glob_case letter_case);

// Whether some text matches both.
bool globs_overlap(struct slice a, struct slice b);
