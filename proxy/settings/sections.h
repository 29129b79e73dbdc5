// Readers of the top-level keys that have keys of their own. Each target is a `struct settings`.
#pragma once

#include "settings/settings.h"
#include "settings/values.h"

read_function read_listen;
read_function read_upstream;
read_function read_parent; // after `upstream.hosts`
read_function read_limits;
read_function read_secrets;
read_function read_policies; // after read_upstream and read_secrets

// Reads "env:NAME" or "file:PATH" into the secret's `source`, `source_name` and `source_place`.
MUST_USE bool read_secret_source(struct reader *reader, const struct node *node,
                                 struct secret *secret);

// `unstated` applies when the text has no port.
MUST_USE bool read_host_pattern(struct reader *reader, const struct node *node,
                                enum port_pattern unstated, struct host_pattern *pattern);

// Reads one rule into `rule`, whose effect is set.
MUST_USE bool read_rule(struct reader *reader, const struct node *node, struct rule *rule);

// Refuses an item of `methods` that is more likely a mistake than a method.
MUST_USE bool check_method(struct reader *reader, const struct node *node);
