// The spelling of the two things that a sandbox does hold: its token and its placeholders.
// Each starts with a fixed prefix, so that a record can mask one without knowing whose it is.
#pragma once

// TOKEN_PREFIX and 48 random hexadecimal digits.
#define TOKEN_PREFIX "thtoken"
enum {
    TOKEN_SIZE = sizeof TOKEN_PREFIX + 48
};

// A task's stem is PLACEHOLDER_PREFIX and 40 random digits. Each of its placeholders is the stem
// and 8 more digits, which tell the secrets apart.
#define PLACEHOLDER_PREFIX "thplaceholder"
enum {
    PLACEHOLDER_STEM_SIZE = sizeof PLACEHOLDER_PREFIX + 40,
    PLACEHOLDER_SIZE = PLACEHOLDER_STEM_SIZE + 8,
};
