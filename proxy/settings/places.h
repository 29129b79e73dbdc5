// Where the configuration and the state are when nobody says. Never the working directory, where
// an agent may write, so a variable that holds a relative directory counts as not set.
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define PLACES_SYSTEM_CONFIG "/etc/tollhouse"
#define PLACES_SYSTEM_STATE "/var/lib/tollhouse"
// These follow a home directory.
#define PLACES_USER_CONFIG "/.config/tollhouse"
#define PLACES_USER_STATE "/.local/state/tollhouse"

// The one in the user database, or NULL. It lasts until that is next consulted.
const char *places_account_home(void);
// $HOME, or else the same.
const char *places_home(void);

// `named` if it is not NULL, or else the first of the usual places. `*file` is NULL if none has
// one.
MUST_USE bool places_find_file(const char *named, struct arena *arena, const char **file,
                               struct error *error);

// The directory that holds `file`, absolute and with no final slash, so "" for the root.
MUST_USE const char *places_directory_of(const char *file, struct arena *arena,
                                         struct error *error);

// The default state directory for the configuration in `file`, which is absolute or NULL.
MUST_USE const char *places_state_dir(const char *file, struct arena *arena, struct error *error);
