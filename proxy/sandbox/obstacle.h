// Why a machine will not make a sandbox, and what would change that.
#pragma once

#include "base/error.h"

// For a step that needs a user namespace, or a capability in one, and has failed with errno.
// Sets "cannot STEP: CAUSE; FIX", and returns false.
bool obstacle_explain(struct error *error, const char *step);
