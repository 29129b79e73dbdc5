// The configuration, checked and ready to use. Immutable once its secrets are loaded.
#pragma once

#include "base/file.h"
#include "base/table.h"
#include "http/limits.h"
#include "policy/policy.h"
#include "secret/secret.h"

// An entry of `upstream.hosts`.
struct fixed_host {
    const struct address *addresses;
    size_t count;
};

// Paths are absolute. An optional one that was not given is NULL.
struct settings {
    const char *file;  // NULL if there is none, and so every default applies
    char hash[9];      // of everything that was read: `config` in records
    struct slice copy; // everything that was read, to keep beside the log
    const char *state_dir;
    unsigned workers;
    struct named_file ca_certificate, ca_key, store_key;
    struct endpoint proxy; // listen.proxy; port 0 lets the system choose
    const char *advertise; // listen.advertise: "HOST:PORT" as sandboxes reach the proxy
    struct limits limits;

    struct {
        struct named_file ca_file;
        struct table hosts; // a canonical name to its `struct fixed_host`
        const struct endpoint *resolvers;
        size_t resolver_count;
        struct address_ranges private_ranges;
    } upstream;

    struct secret *secrets;
    size_t secret_count;
    struct table policies; // a name to its `struct policy`

    struct arena arena;
};

// Loads `file`, or if that is NULL the first of the usual places. Reads no secret's value.
// The error is "FILE:LINE:COLUMN: message", with the likely fix.
MUST_USE struct settings *settings_load(const char *file, struct error *error);

// Finds the file as settings_load() does, and reads only `state_dir`, whatever is wrong with other
// keys. The YAML must parse.
MUST_USE bool settings_find_state_dir(const char *file, char state_dir[PATH_MAX],
                                      struct error *error);

// Reads every secret's value. The error has the place of the secret's `from`.
MUST_USE bool settings_load_secrets(struct settings *settings, struct error *error);

// NULL if there is no such policy.
const struct policy *settings_policy(const struct settings *settings, const char *name);

void settings_free(struct settings *settings);
