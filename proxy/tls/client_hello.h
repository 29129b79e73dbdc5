// Reads the server name out of a TLS ClientHello, without taking part in the handshake.
#pragma once

#include "http/host.h"

enum client_hello_state {
    CLIENT_HELLO_MALFORMED,
    CLIENT_HELLO_INCOMPLETE,
    CLIENT_HELLO_COMPLETE,
};

struct client_hello {
    bool has_name;
    struct host name;
    const char *problem; // a constant phrase, if malformed
};

// Whether a connection that starts with this byte speaks TLS.
static inline bool client_hello_starts_with(char byte) {
    return byte == 0x16;
}

// `received` is all that the client has sent so far; nothing is consumed. A hello that cannot fit
// in `limit` bytes, record headers included, is malformed.
MUST_USE enum client_hello_state client_hello_parse(struct slice received, size_t limit,
                                                    struct client_hello *hello);
