// A policy for one command: a configured one, or none, with hosts and presets added.
#pragma once

#include "settings/settings.h"

struct texts {
    const char *const *items;
    size_t count;
};

struct policy_order {
    const char *policy;   // or NULL
    struct texts allows;  // each as for `host`, or that after tcp:// or tls://
    struct texts presets; // each as for `preset`
    // "NAME=VALUE", for the keys of those presets that have no secret in the configuration.
    struct texts variables;
};

struct derived;

// It borrows from `settings`, whose secrets it does not load, and keeps nothing of `order`. A key
// of its own is loaded, from `variables`. The error says what to change on the command line.
MUST_USE struct derived *derive_policy(const struct settings *settings,
                                       const struct policy_order *order, struct error *error);
// Its name is that of the configured policy, or "run".
const struct policy *derived_policy(const struct derived *derived);
// What the user should be told, such as that a preset's key is not set: lines, or nothing.
struct slice derived_notes(const struct derived *derived);
// From any thread. Wipes its keys. Does nothing with NULL.
void derived_free(struct derived *derived);

// Whether the preset, written as for `preset`, takes a key from this variable. With NULL, any does.
bool preset_reads_variable(const char *preset, struct slice name);

// The name of a preset that would allow this, or NULL. `method` is empty for a connection.
const char *preset_suggest(const struct destination *destination, struct slice method,
                           struct slice path);
