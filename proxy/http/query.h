// A query's parameters, in every way that servers read them: all split at "&", some at ";" too.
#pragma once

#include "http/head.h"

struct parameter {
    bool after_semicolon; // so that most servers see only more of the previous value
    struct slice text;    // up to the next "&" or ";"
    struct slice name;    // as sent
    struct slice value;   // as sent; unless `after_semicolon`, it runs on to the next "&"
};

// The target from its "?" on.
static inline struct slice query_of(const struct head *request) {
    return slice_after(request->target, head_path(request).length);
}

// Takes a parameter off `rest`, which starts as query_of() a request. False at the end.
bool query_next(struct slice *rest, struct parameter *parameter);

// Whether some server would read the name that was sent as `name`, which needs no encoding.
bool query_names_alike(struct slice sent, struct slice name);
