// A sandbox's network: loopback alone, on which every other address leads to the gateway.
#pragma once

#include "base/error.h"
#include "net/redirect.h"

// For resolv.conf. Every name has an answer, so a search domain would always be appended.
#define NETWORK_RESOLVER "nameserver 127.0.0.1\nsearch .\n"

// Sets up the new network namespace that this process is in. The sockets are the caller's to close,
// even after a failure.
MUST_USE bool network_make(struct redirects *sockets, struct error *error);
