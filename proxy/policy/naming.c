#include "policy/naming.h"

#include "policy/index.h"
#include "policy/rule.h"

struct search {
    const struct question *question;
    bool is_named;
};

static void look(const struct entry *entry, void *context) {
    struct search *search = context;
    const struct question *question = search->question;
    search->is_named |= entry->pattern->kind == HOST_PATTERN_RANGE &&
                        !rule_has_expired(entry->rule, question->now_ms) &&
                        rule_meets_host(entry->rule, entry->pattern, question->destination, NULL);
}

bool policy_wants_name(const struct policy *policy, const struct question *question) {
    const struct destination *destination = question->destination;
    struct search search = {.question = question};
    index_visit(policy, &destination->host, NULL, look, &search);
    struct verdict verdict = judge(policy, question);
    return !search.is_named && !(verdict.allowed && verdict.protocol == PROTOCOL_TCP) &&
           index_has_name_on(policy, destination->port);
}
