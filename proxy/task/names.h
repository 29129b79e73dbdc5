// The names that a task's sandbox has looked up, and the stand-in address that each was given.
#pragma once

#include "http/host.h"
#include "task/task.h"

// From any thread. False if the task was never given this address, or the name has been forgotten.
bool task_find_name(struct task *task, const struct address *address, struct host *name);
