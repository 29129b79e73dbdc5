// A task, as workers see it. Any thread may use one while it holds a reference.
#pragma once

#include <stdatomic.h>

#include "base/slice.h"
#include "http/stand_in.h"

struct task {
    // These never change.
    struct slice id, policy, tenant; // each with a NUL after it; the tenant may be empty
    char stem[PLACEHOLDER_STEM_SIZE];
    uint64_t serial; // no other task in this process has it

    _Atomic int64_t expires_ms;
    atomic_bool ended;
    atomic_uint connections;
    atomic_uint references;
};

static inline bool task_is_live(const struct task *task, int64_t now_ms) {
    return !task->ended && now_ms < task->expires_ms;
}

// In constant time.
bool task_has_token(const struct task *task, struct slice token);

// Counts one more connection, unless the task has `limit` already.
MUST_USE bool task_add_connection(struct task *task, uint32_t limit);
void task_remove_connection(struct task *task);

// Returns `task`.
struct task *task_hold(struct task *task);
// Does nothing with NULL.
void task_release(struct task *task);
