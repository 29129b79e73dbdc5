// The admin socket in the state directory, from both sides.
#pragma once

#include "base/error.h"

#define ADMIN_SOCKET_NAME "admin.sock"

// Replaces a stale socket with one of mode 0600. Returns it listening and non-blocking, or -1.
MUST_USE int admin_socket_listen(const char *state_dir, struct error *error);
void admin_socket_remove(const char *state_dir);

// Returns a connected socket, or -1. The error says so if no gateway is running.
MUST_USE int admin_socket_connect(const char *state_dir, struct error *error);
