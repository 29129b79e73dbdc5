// Readers of the top-level keys that have keys of their own. Each target is a `struct settings`.
#pragma once

#include "settings/settings.h"
#include "settings/values.h"

read_function read_listen;
read_function read_upstream;
read_function read_limits;
read_function read_secrets;
read_function read_policies; // after read_secrets

// Reads one rule into `rule`, whose effect is set.
MUST_USE bool read_rule(struct reader *reader, const struct node *node, struct rule *rule);

// Refuses an item of `methods` that is more likely a mistake than a method.
MUST_USE bool check_method(struct reader *reader, const struct node *node);
