// A client that looks names up itself asks for an address. Which of the two is to be judged?
#pragma once

#include "policy/judge.h"

// Whether a tunnel to a bare address should take its name from its first bytes: no rule names the
// address, none lets any bytes through to it, and some name might be allowed on its port.
bool policy_wants_name(const struct policy *policy, const struct question *question);
