// A state directory of its own for each test of the store and the registry.
#pragma once

#include <ftw.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "unit.h"

static char scratch[PATH_MAX];
static struct error error;

#define assert_error_has(text)                                        \
    do {                                                              \
        if (!strstr(error.message, text))                             \
            fail_msg("\"%s\" is not in \"%s\"", text, error.message); \
    } while (0)

static inline int scratch_make(void **state) {
    (void)state;
    const char *base = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/tollhouse-XXXXXX", base ? base : "/tmp");
    return mkdtemp(scratch) ? 0 : -1;
}

static inline int scratch_remove_entry(const char *path, const struct stat *status, int type,
                                       struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static inline int scratch_remove(void **state) {
    (void)state;
    return nftw(scratch, scratch_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

// Valid until the next call.
static inline const char *scratch_path(const char *name) {
    static char path[PATH_MAX];
    assert_true(file_join(path, scratch, name, &error));
    return path;
}

// Runs `sql` on the store as another program would. The caller closes the connection.
static inline sqlite3 *scratch_sql(const char *sql) {
    sqlite3 *database;
    assert_int_equal(sqlite3_open(scratch_path("store.db"), &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    return database;
}
