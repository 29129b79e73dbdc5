// A sandbox's first process, PID 1 there. It builds the confinement, starts the command and looks
// after it. When it ends, the kernel kills everything else inside.
//
// It is a copy of the caller, secrets and all. So it is never dumpable, nor is a copy of it, and it
// blocks every signal.
#pragma once

#include <signal.h>

#include "sandbox/sandbox.h"

// What it has from the caller.
struct inheritance {
    const struct sandbox_plan *plan;
    int line;         // for memos
    int alarm;        // a byte written here continues the caller
    int terminal;     // the controlling one, or -1
    int survey;       // for files_confine()
    bool leads_group; // whether the caller leads its process group, as the command then does

    // What the first process changes for itself, and the command gets back.
    sigset_t blocked;
    struct sigaction on_child;
};

_Noreturn void first_run(struct inheritance *inheritance);
