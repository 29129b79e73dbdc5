// The sockets that a sandbox's traffic is redirected to.
#pragma once

#include "base/language.h"

enum redirect_kind {
    REDIRECT_TCP,
    REDIRECT_DNS_UDP,
    REDIRECT_DNS_TCP,
};

enum {
    REDIRECTS_MOST = 24
};

// All zeroes is none. Each is bound and non-blocking.
struct redirects {
    struct redirect {
        enum redirect_kind kind;
        int socket;
    } items[REDIRECTS_MOST];
    size_t count;
};

// Leaves none.
void redirects_close(struct redirects *redirects);
