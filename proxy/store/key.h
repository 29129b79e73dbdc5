// Finding the key that a store is sealed with.
#pragma once

#include "store/seal.h"
#include "store/store.h"

// Reads `file`, or if that is NULL store.key in `state_dir`, which is made for a new store. A new
// store is tied to the key. For any other, a wrong or missing key is an error that changes nothing.
MUST_USE bool store_load_key(struct store *store, const char *file, const char *state_dir,
                             struct seal_key *key, struct error *error);
