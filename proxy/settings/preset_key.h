// Which secret a preset's rules inject. One of the operator's never goes further for a preset.
#pragma once

#include "settings/preset.h"
#include "settings/settings.h"

// The configured secret that takes the place of the preset's own `key`, or NULL: the one of its
// name, or else one that is read from any of its variables, whose value must keep to its hosts.
const struct secret *preset_key_configured(const struct settings *settings,
                                           const struct secret *key);

// Whether a preset's own key may be read from this variable.
bool preset_key_reads(const struct secret *key, struct slice variable);

// Loads a preset's own key from the first of its variables that the process has.
MUST_USE bool preset_key_load(struct secret *key, struct error *error);

struct key_reach {
    bool has_any;            // some rule has the secret
    struct slice first_miss; // a host that the secret does not cover, or empty
};

// Of the rules from `first` on, gives those that have a secret `secret` instead, if it covers their
// hosts, or else none. `secret` may be NULL.
struct key_reach preset_key_give(struct rule_list *rules, size_t first,
                                 const struct secret *secret);
