// The tasks that a gateway knows, in memory and in the store.
// One thread, which may wait for the disk, makes every change. Workers only look tasks up.
#pragma once

#include "audit/writer.h"
#include "base/address.h"
#include "task/task.h"

struct registry;

struct registry_options {
    const char *state_dir;
    const char *store_key_file; // NULL for one that is made in the state directory
    struct audit_lane *audit;   // for events
    const char *config_hash;
};

// Opens the store, and loads the tasks in it.
MUST_USE struct registry *registry_open(const struct registry_options *options,
                                        struct error *error);
void registry_close(struct registry *registry);

// Ends the tasks whose time is up. The changing thread calls it a few times a second.
void registry_expire(struct registry *registry, int64_t now_ms);

// For any thread. Each returns a reference for the caller to release, or NULL.

// The task with this ID and token, even if it has lately ended, so that its client can be told so.
struct task *registry_find_by_login(struct registry *registry, struct slice id, struct slice token);
// The live task that this address belongs to.
struct task *registry_find_by_source(struct registry *registry, const struct address *source);

// Goes up whenever a task ends, which tells workers to look for its connections.
uint64_t registry_endings(const struct registry *registry);
