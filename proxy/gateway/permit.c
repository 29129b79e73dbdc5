// Puts an exchange's questions to the policy.
#include "gateway/stages.h"

static enum step refuse_by_verdict(struct exchange *exchange, const struct address *address) {
    SCOPED(buffer_free) struct buffer detail = {0};
    judge_explain(&detail, exchange->policy, &exchange->question, &exchange->verdict, address);
    enum reason reason = exchange->verdict.reason ? exchange->verdict.reason : REASON_NOT_ALLOWED;
    return exchange_refuse(exchange, reason, "%.*s", SLICE_FORMAT(buffer_slice(&detail)));
}

enum step stage_judge(struct exchange *exchange) {
    static const enum way ways[] = {
        [PROTOCOL_HTTP] = WAY_OPENING, [PROTOCOL_TLS] = WAY_TLS, [PROTOCOL_TCP] = WAY_TCP};
    bool is_request = exchange->way == WAY_REQUEST;
    exchange->question = (struct question){
        .destination = &exchange->destination,
        .method = exchange->request.method,
        .path = is_request ? &exchange->path : NULL,
        .now_ms = exchange->started_ms,
        .query = head_query(&exchange->request),
    };
    if (is_request)
        exchange->question.override = method_override_find(&exchange->request, &exchange->override);
    exchange->verdict = judge(exchange->policy, &exchange->question);
    if (!exchange->verdict.allowed)
        return refuse_by_verdict(exchange, NULL);
    if (!is_request)
        exchange->way = ways[exchange->verdict.protocol];
    return STEP_NEXT;
}

struct credential_scope exchange_credential_scope(const struct exchange *exchange) {
    return (struct credential_scope){.secrets = exchange->policy->secrets,
                                     .secret_count = exchange->policy->secret_count,
                                     .destination = &exchange->destination,
                                     .stem = slice_of(exchange->task->stem)};
}

enum step stage_screen_credentials(struct exchange *exchange) {
    struct credential_scope scope = exchange_credential_scope(exchange);
    struct slice offender = {0};
    if (credentials_screen(&scope, &exchange->request, &offender))
        return STEP_NEXT;
    offender = slice_until(offender, ';'); // to some servers the rest is a value: not for a record
    return exchange_refuse(exchange, REASON_FOREIGN_CREDENTIAL,
                           "\"%.*s\" holds a credential that is not this task's placeholder; for "
                           "%s, send the placeholder from the task's environment, or nothing",
                           SLICE_FORMAT(slice_first(offender, 100)),
                           exchange->destination.host.text);
}

struct permit exchange_permit(const struct exchange *exchange, const struct address *address) {
    struct address_ranges private_ranges = exchange->worker->settings->upstream.private_ranges;
    return judge_address(exchange->policy, &exchange->question, address, private_ranges);
}

static bool is_own_listener(const struct exchange *exchange, const struct address *address) {
    struct endpoint target = {*address, exchange->destination.port};
    return dialler_is_own_listener(&exchange->worker->dialler, &target);
}

// None is permitted, so the first speaks for all.
static enum step refuse_addresses(struct exchange *exchange) {
    exchange->address = exchange->lookup.addresses[0];
    exchange->has_address = true;
    if (is_own_listener(exchange, &exchange->address))
        return exchange_refuse(exchange, REASON_ADDRESS_REFUSED,
                               "that address is the gateway's own, and no rule can open it");
    exchange->verdict = exchange_permit(exchange, &exchange->address).verdict;
    return refuse_by_verdict(exchange, &exchange->address);
}

enum step stage_check_addresses(struct exchange *exchange) {
    const struct lookup *lookup = &exchange->lookup;
    if (exchange->link) // reused, and its address judged then
        return STEP_NEXT;
    exchange->permits = ARENA_NEW(&exchange->arena, struct permit, lookup->count);
    if (!exchange->permits)
        return exchange_fail(exchange, fault_no_memory);
    for (size_t i = 0; i < lookup->count; i++) {
        struct permit permit = exchange_permit(exchange, &lookup->addresses[i]);
        if (permit.verdict.allowed && !is_own_listener(exchange, &permit.address))
            exchange->permits[exchange->permit_count++] = permit;
    }
    return exchange->permit_count ? STEP_NEXT : refuse_addresses(exchange);
}
