// The names that a task's sandbox has looked up, and the stand-in address that each was given.
// A task has no table until its first name.
#pragma once

#include "base/arena.h"
#include "http/host.h"
#include "task/stand_ins.h"
#include "task/task.h"

struct name_rules {
    struct address_ranges ranges; // at most one of each family
    size_t limit;                 // of names
    int64_t hold_us; // how long after its last question or connection a name is still in use
};

// From any thread. Gives the name's address in a family that has a range. A new name takes the
// place of the one that has been out of use longest, if it must. False if there is no place or no
// memory.
MUST_USE bool task_place_name(struct task *task, const struct host *name, enum family family,
                              const struct name_rules *rules, struct address *address);

// From any thread. False if the task was never given this address, or the name has been forgotten.
bool task_find_name(struct task *task, const struct address *address, struct host *name);

// The rest is for the thread that changes tasks.

// One place in the table. There are never more places than the limit.
struct name_place {
    size_t number;
    struct address addresses[FAMILY_COUNT]; // all zeroes for a family with no range
    struct slice name;
};

// Copies the places that the store lacks into `arena`. False when there is no memory.
MUST_USE bool task_copy_unsaved_names(struct task *task, struct arena *arena,
                                      struct name_place **places, size_t *count);
// The store has what was last copied.
void task_note_names_saved(struct task *task);
// Enters a place from the store, as a name in use. False when there is no memory.
MUST_USE bool task_restore_name(struct task *task, const struct name_place *place);

void task_forget_names(struct task *task);
// With the task's last reference, on any thread.
void task_free_names(struct task *task);
