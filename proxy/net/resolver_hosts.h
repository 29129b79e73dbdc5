// A hosts file, read once. All zeroes is an empty one.
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "net/resolver.h"

struct hosts_file {
    struct table names;
    struct arena arena;
};

// This blocks. A missing file is empty, and lines that make no sense are passed over.
MUST_USE bool hosts_file_read(struct hosts_file *hosts, const char *path, struct error *error);
void hosts_file_free(struct hosts_file *hosts);

// Copies the addresses of `name`, which is in lower case, and returns how many there are.
size_t hosts_file_find(const struct hosts_file *hosts, struct slice name,
                       struct address addresses[LOOKUP_ADDRESS_LIMIT]);
