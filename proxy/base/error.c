#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void compose(struct error *error, const char *cause,
                                                          const char *format, va_list arguments) {
    struct error composed; // the arguments may point into the old message
    (void)vsnprintf(composed.message, sizeof composed.message, format, arguments);
    size_t length = strlen(composed.message);
    if (*cause)
        (void)snprintf(composed.message + length, sizeof composed.message - length, ": %s", cause);
    *error = composed;
}

bool error_set(struct error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(error, "", format, arguments);
    va_end(arguments);
    return false;
}

bool error_set_errno(struct error *error, const char *format, ...) {
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    compose(error, cause, format, arguments);
    va_end(arguments);
    return false;
}

bool error_wrap(struct error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(error, error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool error_no_memory(struct error *error) {
    return error_set(error, "out of memory");
}
