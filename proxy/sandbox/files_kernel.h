// The direct ways to the kernel and the disks. Many ask only for the user ID 0, and no capability,
// so a user namespace does not close them.
#pragma once

#include "sandbox/files_layout.h"

// For root: /sys and its kind become read-only, and only harmless or exposed devices open.
MUST_USE bool kernel_close_files(const struct layout *layout, struct error *error);
// For root: all of /proc but the processes' own directories becomes read-only.
MUST_USE bool kernel_close_proc(struct error *error);
