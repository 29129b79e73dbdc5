// The mounts that a sandbox starts with, and the further names that they give a file.
#pragma once

#include "sandbox/files_route.h"

struct mounted {
    struct mounted *next;
    uint64_t id;
    const char *device, *type;
    const char *root;  // the part of the file system that it shows
    const char *point; // where it shows it
};

// All zeroes is an empty table.
struct mounts {
    struct mounted *first;
    struct arena arena;
};

MUST_USE bool mounts_read(struct mounts *mounts, struct error *error);
// Whether `path` exists, and is in this mount rather than in one that covers it.
bool mounted_shows(const struct mounted *mounted, const char *path);
// Adds every path at which a mount shows what is at the real path `path`, or a part of it.
MUST_USE bool mounts_find_names(const struct mounts *mounts, const char *path,
                                struct path_set *names, struct error *error);
void mounts_free(struct mounts *mounts);
