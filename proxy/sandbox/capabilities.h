// The command's capabilities.
#pragma once

#include "base/error.h"

// Gives up all of them for good, except that root keeps a few.
MUST_USE bool capabilities_drop(bool is_root, struct error *error);
