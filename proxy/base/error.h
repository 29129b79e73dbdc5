// The one error convention: a function that can fail returns false or NULL, and if there is more
// to say it fills a `struct error` with a sentence for the operator that names the cause.
#pragma once

#include "base/language.h"

struct error {
    char message[1024];
};

// Each returns false, for `return error_set(...)`.
PRINTF_LIKE(2) bool error_set(struct error *error, const char *format, ...);
// Appends ": " and the text of errno.
PRINTF_LIKE(2) bool error_set_errno(struct error *error, const char *format, ...);
// Puts the text and ": " before the message that is there.
PRINTF_LIKE(2) bool error_wrap(struct error *error, const char *format, ...);
bool error_no_memory(struct error *error);
