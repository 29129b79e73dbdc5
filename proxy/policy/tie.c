#include "policy/tie.h"

#include "policy/rule.h"

static const struct path_pattern every_path = {.glob = SLICE_INIT("/**")};

static bool has_methods_of(const struct rule *rule, const struct rule *other) {
    for (size_t i = 0; i < other->method_count; i++)
        if (rule_lists_method(rule, other->methods[i]))
            return true;
    return false;
}

static bool may_post(const struct rule *rule) {
    return rule->git_fetch || rule_lists_method(rule, SLICE("POST"));
}

static bool addresses_overlap(struct address_ranges a, struct address_ranges b) {
    for (size_t i = 0; i < a.count; i++)
        if (address_ranges_contain(b, &a.items[i].base))
            return true;
    for (size_t i = 0; i < b.count; i++)
        if (address_ranges_contain(a, &b.items[i].base))
            return true;
    return a.count == 0 || b.count == 0;
}

static const struct path_pattern *paths_of(const struct rule *rule, size_t *count) {
    *count = rule->path_count ? rule->path_count : 1;
    return rule->path_count ? rule->paths : &every_path;
}

// With `fetch_only`, the rules share no method but the POST of a git fetch.
static bool paths_tie(const struct rule *a, const struct rule *b, bool fetch_only) {
    static const struct path_pattern fetch = {.glob = SLICE_INIT("/**/git-upload-pack")};
    size_t a_count = 0, b_count = 0;
    const struct path_pattern *a_paths = paths_of(a, &a_count), *b_paths = paths_of(b, &b_count);
    for (size_t i = 0; i < a_count; i++) {
        for (size_t k = 0; k < b_count; k++) {
            const struct path_pattern *one = &a_paths[i], *other = &b_paths[k];
            if (one->rank == other->rank && path_patterns_overlap(one, other) &&
                (!fetch_only ||
                 (path_patterns_overlap(one, &fetch) && path_patterns_overlap(other, &fetch))))
                return true;
        }
    }
    return false;
}

// `until` parts no rules: before the earlier date, both apply.
static bool entries_tie(const struct entry *one, const struct entry *other) {
    const struct rule *a = one->rule, *b = other->rule;
    if (!b->secret || a->secret == b->secret || one->rank != other->rank ||
        !host_pattern_covers(one->pattern, other->pattern) ||
        !addresses_overlap(a->addresses, b->addresses))
        return false;
    bool share_a_method = !a->method_count || !b->method_count || has_methods_of(a, b);
    return (share_a_method || (may_post(a) && may_post(b))) && paths_tie(a, b, !share_a_method);
}

static bool has_two_secrets(const struct entry *entry) {
    const struct secret *seen = NULL;
    for (; entry; entry = entry->next) {
        if (seen && entry->rule->secret && entry->rule->secret != seen)
            return true;
        seen = seen ? seen : entry->rule->secret;
    }
    return false;
}

static void keep_earlier(struct secret_tie *tie, const struct rule *a, const struct rule *b) {
    struct secret_tie found = {a < b ? a : b, a < b ? b : a};
    if (!tie->first || found.second < tie->second ||
        (found.second == tie->second && found.first < tie->first))
        *tie = found;
}

void tie_find(const struct entry *chain, struct secret_tie *tie) {
    if (!has_two_secrets(chain))
        return;
    for (const struct entry *one = chain; one; one = one->next)
        for (const struct entry *other = one->next; one->rule->secret && other; other = other->next)
            if (entries_tie(one, other))
                keep_earlier(tie, one->rule, other->rule);
}
