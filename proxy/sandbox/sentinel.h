// A process in the command's process group, which reports the signals that the terminal sends
// there. Without a sandbox they would also reach the rest of the job, such as a calling script.
// It leads that group, unless the command is to.
//
// The first process cannot do this: in a group that is named after another process of the
// namespace, it would keep that ID in use, and so wait for itself when it ends.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// For the first process. Gives the ID of the process and of its new group, or -1.
MUST_USE pid_t sentinel_start(int line, struct error *error);

// Waits until it has reported all that it has seen.
void sentinel_finish(pid_t sentinel);
