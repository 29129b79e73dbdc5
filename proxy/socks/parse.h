// The three messages that a SOCKS5 client sends (RFC 1928 and RFC 1929).
#pragma once

#include "http/host.h"

enum {
    SOCKS_VERSION = 5,
    SOCKS_OLD_VERSION = 4,
    SOCKS_LOGIN_VERSION = 1,
};

enum socks_method {
    SOCKS_METHOD_NO_LOGIN = 0,
    SOCKS_METHOD_LOGIN = 2,
    SOCKS_METHOD_NONE = 0xff,
};

// The answer to a request.
enum socks_reply {
    SOCKS_SUCCEEDED,
    SOCKS_GENERAL_FAILURE,
    SOCKS_NOT_ALLOWED,
    SOCKS_HOST_UNREACHABLE = 4,
    SOCKS_CONNECTION_REFUSED,
    SOCKS_TIME_EXPIRED,
    SOCKS_COMMAND_NOT_SUPPORTED,
    SOCKS_ADDRESS_NOT_SUPPORTED,
};

enum socks_parse {
    SOCKS_MALFORMED,
    SOCKS_INCOMPLETE,
    SOCKS_COMPLETE,
};

// Its slices point into what was parsed.
struct socks_message {
    size_t length;
    const char *problem;    // a constant phrase: why it is malformed, or has no destination
    enum socks_reply reply; // for a malformed request

    struct slice methods;           // of a greeting
    struct slice user, password;    // of a login
    struct destination destination; // of a request
};

// Whether a connection that starts with this byte speaks SOCKS, of any version.
static inline bool socks_starts_with(char byte) {
    return byte == SOCKS_VERSION || byte == SOCKS_OLD_VERSION;
}

// Each takes all that has come since the last message, and consumes nothing.
MUST_USE enum socks_parse socks_parse_greeting(struct slice received,
                                               struct socks_message *message);
MUST_USE enum socks_parse socks_parse_login(struct slice received, struct socks_message *message);
// Only a CONNECT can be complete. If its name or port is not valid, it has a `problem` all the
// same.
MUST_USE enum socks_parse socks_parse_request(struct slice received, struct socks_message *message);
