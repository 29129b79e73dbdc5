// The last steps, in the process that becomes the command.
#pragma once

#include "sandbox/first.h"

// Joins `group`, or with 0 leads a new one. In `variables`, a NUL ends each.
_Noreturn void command_become(const struct inheritance *inheritance, pid_t group, bool foreground,
                              struct slice variables);

// For each other process: lets go of standard input and output, so that the far end of a pipe
// notices when the command closes it.
void command_leave_streams(void);
