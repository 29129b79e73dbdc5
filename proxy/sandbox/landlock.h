// The command's Landlock rules.
#pragma once

#include "sandbox/files.h"

// Leaves only the Unix sockets that are made inside, and the exposed ones, wherever and whenever
// the others appear. Does nothing on a kernel that cannot. Needs no_new_privs.
MUST_USE bool landlock_restrict_sockets(struct paths exposed, struct error *error);
