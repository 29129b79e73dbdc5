// Who has the terminal: the caller's process group, or the command's.
//
// The command has a group of its own, because a process can signal its whole group whatever PID
// namespace the other members are in. A terminal serves one group at a time, so the caller lends
// it. Where others in the job may want it too, as a pager would, it goes to whoever last tried it.
//
// SIGTTOU must be blocked while it is lent or taken.
#pragma once

#include <sys/types.h>

#include "base/language.h"

struct foreground {
    int terminal; // the controlling one, or -1
    bool wanted;  // the command is to have it whenever the job does
};

struct foreground foreground_open(void);

bool foreground_is_callers(const struct foreground *foreground);
bool foreground_is_commands(const struct foreground *foreground, pid_t command);

// Whether the command should be given it now.
bool foreground_is_due(const struct foreground *foreground);
// Gives it, if that is due.
void foreground_lend(const struct foreground *foreground, pid_t command);
void foreground_take(const struct foreground *foreground);

// For when nothing is left inside: takes it from a group that has gone, and closes it.
void foreground_close(struct foreground *foreground);
