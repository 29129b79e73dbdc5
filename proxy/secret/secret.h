// A secret: where its value comes from, and the only places that it may go.
#pragma once

#include "http/host_pattern.h"
#include "http/stand_in.h"
#include "secret/slot.h"

enum secret_source {
    SECRET_FROM_ENVIRONMENT,
    SECRET_FROM_FILE,
};

// What becomes of someone else's credential on a secret's hosts. The strictest comes first.
enum other_credentials {
    OTHER_CREDENTIALS_REFUSE,
    OTHER_CREDENTIALS_REPLACE,
    OTHER_CREDENTIALS_PASS,
};

// Which of a secret's slots some of its hosts take.
struct secret_site {
    struct host_pattern host;
    size_t first_slot, slot_count;
};

struct secret {
    const char *name;
    const char *const *variables; // of the sandbox, which each receive the placeholder
    size_t variable_count;
    struct secret_value *value; // opaque, and NULL until loaded: only injection can read it

    enum secret_source source;
    const char *source_name;          // the variable or the path
    const char *source_place;         // "FILE:LINE:COLUMN" of `from`
    const struct preset_file *preset; // that defines it, or NULL if the operator does

    const struct host_pattern *hosts;
    size_t host_count;
    const struct slot *slots; // of all its sites
    size_t slot_count;
    const struct secret_site *sites; // between them, they cover `hosts`
    size_t site_count;

    enum other_credentials other_credentials;
    bool cleartext; // it may go to a peer that is not verified
};

enum {
    SECRET_VALUE_LIMIT = 16384
};

// Reads the value from its source. The error never contains it.
MUST_USE bool secret_load(struct secret *secret, struct error *error);
// The same, from `contents` in place of the source's. The caller wipes those.
MUST_USE bool secret_load_text(struct secret *secret, struct slice contents, struct error *error);
// Wipes the value, if it was loaded.
void secret_unload(struct secret *secret);

// The placeholder for this secret in the task that has `stem`.
void secret_placeholder(const struct secret *secret, const char *stem,
                        char placeholder[PLACEHOLDER_SIZE]);

// Whether the destination is one of the secret's hosts.
bool secret_has_host(const struct secret *secret, const struct destination *destination);

// Whether every destination that the pattern matches is.
bool secret_covers(const struct secret *secret, const struct host_pattern *pattern);

// The most specific site for the destination, or NULL if the secret may not go there.
const struct secret_site *secret_site(const struct secret *secret,
                                      const struct destination *destination);

// Whether text that should be a name looks more like a pasted key, so that no error may repeat it.
bool secret_resembles_key(struct slice text);
