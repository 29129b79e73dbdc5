// A slot: the one place in a request where a secret's value is written.
#pragma once

#include "base/buffer.h"

enum slot_kind {
    SLOT_BEARER, // Authorization: Bearer VALUE
    SLOT_BASIC,  // Authorization: Basic base64(USER:VALUE)
    SLOT_HEADER, // NAME: VALUE
    SLOT_QUERY,  // ?NAME=VALUE
};

struct slot {
    enum slot_kind kind;
    struct slice name; // of the field or query parameter
    struct slice user; // for SLOT_BASIC
};

enum {
    SLOT_TEXT_LIMIT = 256
};

// "bearer", "basic:USER", "header:NAME" or "query:NAME". The slot points into `text`.
// On failure `*problem` is a constant phrase that says why.
MUST_USE bool slot_parse(struct slice text, struct slot *slot, const char **problem);

// Appends what goes on the wire: a field's value, or a query's NAME=VALUE.
void slot_render(const struct slot *slot, struct slice value, struct buffer *out);
