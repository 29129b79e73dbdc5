// Whose placeholders a request carries, for when nothing else says whose request it is.
#pragma once

#include "http/head.h"
#include "secret/secret.h"

struct stems {
    char first[PLACEHOLDER_STEM_SIZE]; // empty if there is none
    bool has_others;                   // that differ from it
};

// Looks where APIs usually take a key, and in the slots of `secrets` whatever their hosts.
// False without memory.
MUST_USE bool stems_find(const struct secret *secrets, size_t secret_count,
                         const struct head *request, struct stems *stems);
