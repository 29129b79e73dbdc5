// The bounds on what one peer can make the gateway hold or wait for. Each is a setting.
#pragma once

#include "base/language.h"

struct limits {
    size_t head_bytes;         // a head, or a set of trailers
    size_t head_fields;        // likewise
    size_t client_hello_bytes; // with its record headers
    int64_t handshake_ms;      // to finish a TLS handshake, on either side
    int64_t head_ms;           // to finish a head once it has begun, and to begin the first
    int64_t resolve_ms;        // to look a name up
    int64_t connect_ms;        // to reach one of its addresses
    int64_t response_ms;       // from the end of a request to the head of its response
    int64_t idle_ms;           // a client connection between requests
    int64_t pool_idle_ms;      // an upstream connection between requests
};

static const struct limits limits_default = {
    .head_bytes = 65536,
    .head_fields = 256,
    .client_hello_bytes = 65536,
    .handshake_ms = 10000,
    .head_ms = 10000,
    .resolve_ms = 10000,
    .connect_ms = 10000,
    .response_ms = 3600000,
    .idle_ms = 600000,
    .pool_idle_ms = 60000,
};
