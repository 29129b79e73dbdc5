// Makes the task of one command, with a policy of its own, and has its sandbox's sockets served.
#pragma once

#include <jansson.h>

#include "admin/admin.h"

// `order` and the answer are as admin/message.h has them. The answer is NULL without memory. If a
// task was made, `*task` is a reference to it, and it has taken `sockets`.
MUST_USE json_t *attach_sandbox(const struct admin_options *admin, json_t *order,
                                struct redirects *sockets, struct slice by, struct task **task);
