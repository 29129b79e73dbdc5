// The user and group IDs of a new user namespace. Each stands for itself.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// Gives the namespace of the child `process` every ID that this process may use: all of them for
// root, and otherwise its own.
MUST_USE bool identity_map(pid_t process, struct error *error);
