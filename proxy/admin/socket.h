// The sockets in the state directory, from both sides.
#pragma once

#include <sys/un.h>

#include "base/error.h"

#define ADMIN_SOCKET_NAME "admin.sock"
#define RUN_SOCKET_NAME "run.sock"

// Replaces a stale socket with one of mode 0600. Returns it listening and non-blocking, or -1.
MUST_USE int admin_socket_listen(const char *state_dir, const char *name, int type,
                                 struct error *error);
void admin_socket_remove(const char *state_dir, const char *name);

// A socket's address holds only about a hundred bytes, so a longer path goes by way of a descriptor
// left in `*directory`, which the caller closes once it is done with the address. Sets errno.
MUST_USE bool admin_socket_locate(const char *state_dir, const char *name,
                                  struct sockaddr_un *address, int *directory);
