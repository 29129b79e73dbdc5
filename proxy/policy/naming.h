// A client that looks names up itself asks for an address. Which of the two is to be judged?
#pragma once

#include "policy/judge.h"

// Whether a tunnel to a bare address should take its name from its first bytes: no rule names the
// address, some name might be allowed on its port, and no server that speaks first is kept waiting.
bool policy_wants_name(const struct policy *policy, const struct question *question,
                       struct address_ranges private_ranges);
