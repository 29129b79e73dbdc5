// A secret: where its value comes from, and the only places that it may go.
#pragma once

#include "http/host_pattern.h"
#include "http/stand_in.h"

struct secret {
    const char *name;
    const char *variable;       // the sandbox variable that receives the placeholder, or NULL
    struct secret_value *value; // opaque, and NULL until loaded: only injection can read it
};

// Reads the value from its source. The error never contains it.
MUST_USE bool secret_load(struct secret *secret, struct error *error);
// Wipes the value, if it was loaded.
void secret_unload(struct secret *secret);

// The placeholder for this secret in the task that has `stem`.
void secret_placeholder(const struct secret *secret, const char *stem,
                        char placeholder[PLACEHOLDER_SIZE]);
