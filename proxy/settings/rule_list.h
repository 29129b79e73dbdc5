// The rules of a policy that is being put together, and the checks that span them.
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"
#include "secret/secret.h"

// All zeroes is an empty list.
struct rule_list {
    struct buffer bytes;
};

static inline size_t rule_list_count(const struct rule_list *list) {
    return buffer_length(&list->bytes) / sizeof(struct rule);
}

// Valid until the next is added.
static inline struct rule *rule_list_item(const struct rule_list *list, size_t index) {
    assert(index < rule_list_count(list));
    return (struct rule *)list->bytes.storage + index;
}

MUST_USE bool rule_list_add(struct rule_list *list, const struct rule *rules, size_t count,
                            struct error *error);

// Gives the policy a copy of the rules, their secrets and an index. If one rule is at fault, its
// index is left in `*culprit`.
MUST_USE bool rule_list_finish(const struct rule_list *list, struct arena *arena,
                               struct policy *policy, size_t *culprit, struct error *error);

void rule_list_free(struct rule_list *list);
