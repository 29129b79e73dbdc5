// A directory for a test program's files, as a cmocka group's set-up and tear-down.
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "unit.h"

static char scratch_directory[] = "/tmp/tollhouse-test-XXXXXX";

static inline int scratch_make(void **state __attribute__((unused))) {
    return mkdtemp(scratch_directory) ? 0 : -1;
}

static inline int scratch_remove_entry(const char *path,
                                       const struct stat *status __attribute__((unused)),
                                       int kind __attribute__((unused)),
                                       struct FTW *walk __attribute__((unused))) {
    return remove(path);
}

static inline int scratch_remove(void **state __attribute__((unused))) {
    return nftw(scratch_directory, scratch_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

// Valid until the next call.
static inline const char *scratch_path(const char *name) {
    static char path[PATH_MAX];
    struct error error;
    assert_true(file_join(path, scratch_directory, name, &error));
    return path;
}

// Returns the file's path.
static inline const char *scratch_write(const char *name, struct slice contents) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    if (contents.length)
        assert_int_equal(fwrite(contents.data, 1, contents.length, file), contents.length);
    assert_int_equal(fclose(file), 0);
    return path;
}

static inline void assert_mentions(const char *message, const char *words) {
    if (!strstr(message, words))
        fail_msg("\"%s\" does not mention \"%s\"", message, words);
}
