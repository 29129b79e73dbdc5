// TCP sockets: non-blocking, without Nagle's delay, and with keep-alive probes.
#pragma once

#include "base/address.h"
#include "base/error.h"

// Binds, and leaves in `endpoint` the port that it got. Returns the socket, or -1.
MUST_USE int socket_bind(struct endpoint *endpoint, struct error *error);
MUST_USE bool socket_listen(int socket, struct error *error);

// Each returns a socket, or -1 and errno.
MUST_USE int socket_accept(int listener, struct endpoint *peer);
MUST_USE int socket_start_connecting(const struct endpoint *endpoint);

// The errno of a failure, such as that of connecting, which no call has reported yet; or 0.
int socket_take_error(int socket);

// Whether a connection to `target` would arrive at a socket bound to `listener`.
bool socket_would_reach(const struct endpoint *target, const struct endpoint *listener);
