// Which of the user's environment variables a sandbox does not get.
#pragma once

#include "base/slice.h"

// Whether it looks like a credential, or leads to one (as SSH_AUTH_SOCK does).
bool variable_is_sensitive(struct slice name, struct slice value);
