// The header of the PROXY protocol, version 2, in which a balancer says whose connection it brings.
#pragma once

#include "base/address.h"

enum {
    PROXY_HEADER_LIMIT = 16 + UINT16_MAX // all that its length field can express
};

// A header's first bytes. HTTP may begin with blank lines too, but never goes on with a NUL.
#define PROXY_HEADER_OPENING SLICE("\r\n\r\n\0")

enum proxy_header_state {
    PROXY_HEADER_MALFORMED,
    PROXY_HEADER_INCOMPLETE,
    PROXY_HEADER_COMPLETE,
};

struct proxy_header {
    size_t length;
    bool has_source; // false for the balancer's own connection, or one that is not TCP over IP
    struct endpoint source;
    const char *problem; // a constant phrase, if malformed
};

// `received` is all that has come so far; nothing is consumed.
MUST_USE enum proxy_header_state proxy_header_parse(struct slice received,
                                                    struct proxy_header *header);
