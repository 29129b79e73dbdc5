#include "policy/miss.h"

#include "policy/index.h"
#include "policy/rule.h"

struct search {
    const struct question *question;
    size_t reading;
    struct miss nearest;
};

static unsigned shortfalls_of(const struct search *search, const struct entry *entry) {
    const struct question *question = search->question;
    const struct rule *rule = entry->rule;
    unsigned shortfalls = rule_has_expired(rule, question->now_ms) ? SHORT_EXPIRED : 0;
    if (!host_pattern_has_port(entry->pattern, question->destination->port))
        shortfalls |= SHORT_PORT;
    if (!question->path)
        return shortfalls;
    uint32_t rank = 0;
    if (rule->protocol != PROTOCOL_HTTP)
        shortfalls |= SHORT_PROTOCOL;
    if (!rule_meets_method(rule, question, search->reading))
        shortfalls |= SHORT_METHOD;
    if (!rule_meets_path(rule, question->path, search->reading, &rank))
        shortfalls |= SHORT_PATH;
    return shortfalls;
}

static bool is_nearer(const struct miss *a, const struct miss *b) {
    if (a->shortfalls != b->shortfalls)
        return a->shortfalls < b->shortfalls;
    uint32_t a_rank = host_pattern_rank(a->pattern), b_rank = host_pattern_rank(b->pattern);
    return a_rank != b_rank ? a_rank > b_rank : a->rule < b->rule;
}

static void consider(struct search *search, const struct entry *entry, unsigned shortfalls) {
    struct miss miss = {entry->rule, entry->pattern, shortfalls | shortfalls_of(search, entry)};
    if (entry->rule->effect == RULE_ALLOW &&
        (!search->nearest.rule || is_nearer(&miss, &search->nearest)))
        search->nearest = miss;
}

static void visit(const struct entry *entry, void *context) {
    struct search *search = context;
    struct host_pattern on_any_port = *entry->pattern;
    on_any_port.ports = PORTS_ALL;
    if (host_pattern_matches(&on_any_port, search->question->destination))
        consider(search, entry, 0);
}

struct miss miss_nearest(const struct policy *policy, const struct question *question,
                         size_t reading) {
    struct search search = {.question = question, .reading = reading};
    const struct host *host = &question->destination->host;
    index_visit(policy, host, NULL, visit, &search);
    for (const struct entry *entry = index_below(policy, host_text(host)); entry;
         entry = entry->next)
        consider(&search, entry, SHORT_NAME);
    return search.nearest;
}
