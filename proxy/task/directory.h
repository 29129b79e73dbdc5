// Tasks by ID, stem and source: the one part of the registry that workers read.
// Its lock never leaves this file, so it is never held while anything waits for the disk.
#pragma once

#include <pthread.h>

#include "base/table.h"
#include "task/task.h"

struct directory {
    pthread_rwlock_t lock;
    struct table by_id, by_stem, by_source;
};

void directory_init(struct directory *directory);
void directory_free(struct directory *directory);

// Enters a task whose ID is free, and unless `ended_ms` is set, its sources, which are free too.
// The caller keeps it alive until it is removed. False, with nothing entered, without memory.
MUST_USE bool directory_add(struct directory *directory, struct task *task);
void directory_free_sources(struct directory *directory, const struct task *task);
void directory_remove(struct directory *directory, const struct task *task);

// For any thread. Each returns a reference for the caller to release, or NULL.
struct task *directory_find_id(struct directory *directory, struct slice id);
// The task whose stem begins as this one does. The caller compares the whole. The fixed stem is
// no task's.
struct task *directory_find_stem(struct directory *directory, struct slice stem);
struct task *directory_find_source(struct directory *directory, const struct address *source);
