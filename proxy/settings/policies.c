// `policies`, and the checks that span a policy's rules.
#include "settings/sections.h"

enum {
    DEFAULT_CONNECTIONS = 1024,
    MOST_CONNECTIONS = 10000000
};

struct draft {
    const struct node *allow, *deny;
    uint32_t connection_limit;
};

// The allow rules come first.
static const struct node *rule_node(const struct draft *draft, size_t index) {
    size_t allowing = node_item_count(draft->allow);
    return index < allowing ? node_item(draft->allow, index)
                            : node_item(draft->deny, index - allowing);
}

static bool read_connections(struct reader *reader, const struct node *node, void *target) {
    return read_number(reader, node, MOST_CONNECTIONS, target);
}

static bool read_policy_limits(struct reader *reader, const struct node *node, void *target) {
    static const struct key keys[] = {
        {"connections", read_connections, offsetof(struct draft, connection_limit),
         EMPTY_IS_ABSENT},
        {.name = "requests"},
        {.name = "rate"},
        {.name = "upload"},
        {.name = "download"},
        {.name = "tokens"},
        {.name = "usd"},
        {0},
    };
    return read_keys(reader, node, keys, target);
}

static bool read_rules(struct reader *reader, const struct draft *draft, struct policy *policy) {
    size_t allowing = node_item_count(draft->allow);
    size_t count = allowing + node_item_count(draft->deny);
    struct rule *rules = reader_allocate(reader, count, sizeof *rules);
    if (!rules)
        return false;
    for (size_t i = 0; i < count; i++) {
        rules[i].effect = i < allowing ? RULE_ALLOW : RULE_DENY;
        if (!read_rule(reader, rule_node(draft, i), &rules[i]))
            return false;
    }
    policy->rules = rules;
    policy->rule_count = count;
    return true;
}

// Lists each secret that a rule names, once. No two may claim one variable of the sandbox.
static bool gather_secrets(struct reader *reader, const struct draft *draft,
                           struct policy *policy) {
    SCOPED(table_free) struct table names = {0};
    SCOPED(table_free) struct table variables = {0};
    const struct secret **secrets = reader_allocate(
        reader, size_min(policy->rule_count, reader->secrets.count), sizeof(const struct secret *));
    if (!secrets)
        return false;
    policy->secrets = secrets;
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct secret *named = policy->rules[i].secret;
        if (!named || table_get(&names, slice_of(named->name)))
            continue;
        struct secret *secret = table_get(&reader->secrets, slice_of(named->name));
        const struct secret *rival = table_get(&variables, slice_of(secret->variable));
        if (rival)
            return READ_FAIL(reader, rule_node(draft, i),
                             "the secrets \"%s\" and \"%s\" both have \"env: %s\", and this policy "
                             "uses both; give one of them another variable",
                             rival->name, secret->name, secret->variable);
        if (!table_put(&names, slice_of(secret->name), secret) ||
            (secret->variable && !table_put(&variables, slice_of(secret->variable), secret)))
            return error_no_memory(reader->document.error);
        secrets[policy->secret_count++] = secret;
    }
    return true;
}

static bool index_rules(struct reader *reader, const struct draft *draft, struct policy *policy) {
    struct secret_tie tie = {0};
    if (policy_index(policy, reader->arena, &tie))
        return true;
    if (!tie.first)
        return error_no_memory(reader->document.error);
    return READ_FAIL(reader, rule_node(draft, (size_t)(tie.second - policy->rules)),
                     "this rule's secret \"%s\" ties with the secret \"%s\" of the rule at %s: one "
                     "request could match both; make one rule's host or paths more specific",
                     tie.second->secret->name, tie.first->secret->name, tie.first->place);
}

static bool read_policy(struct reader *reader, const struct node *name, const struct node *node,
                        struct table *policies) {
    static const struct key keys[] = {
        {"allow", read_later, offsetof(struct draft, allow), EMPTY_IS_ABSENT},
        {"deny", read_later, offsetof(struct draft, deny), EMPTY_IS_ABSENT},
        {"limits", read_policy_limits, 0, EMPTY_IS_ABSENT},
        {.name = "ask"},
        {.name = "tests"},
        {0},
    };
    static const struct node no_rules = {.kind = NODE_EMPTY};
    struct draft draft = {&no_rules, &no_rules, DEFAULT_CONNECTIONS};
    struct policy *policy = reader_allocate(reader, 1, sizeof *policy);
    reader->key = "policies";
    if (!policy || !read_name(reader, name, &policy->name))
        return false;
    // From here on the settings own it, and free its index whatever happens.
    if (!table_put(policies, slice_of(policy->name), policy))
        return error_no_memory(reader->document.error);
    reader->key = "a policy";
    if (!read_keys(reader, node, keys, &draft))
        return false;
    policy->connection_limit = draft.connection_limit;
    return read_rules(reader, &draft, policy) && gather_secrets(reader, &draft, policy) &&
           index_rules(reader, &draft, policy);
}

bool read_policies(struct reader *reader, const struct node *node, void *target) {
    struct settings *settings = target;
    if (node->kind == NODE_TEXT)
        return READ_FAIL(reader, node,
                         "this version of Tollhouse does not support a directory of policies yet; "
                         "write each one here, under its name");
    if (!expect_mapping(reader, node, "NAME"))
        return false;
    for (size_t i = 0; i < node->count; i++)
        if (!read_policy(reader, node_key(node, i), node_value(node, i), &settings->policies))
            return false;
    return true;
}
