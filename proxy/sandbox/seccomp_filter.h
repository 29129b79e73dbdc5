// The command's seccomp filter.
#pragma once

#include "base/error.h"

// Refuses the system calls that reach around the namespaces. Needs no_new_privs.
MUST_USE bool seccomp_filter_install(struct error *error);
