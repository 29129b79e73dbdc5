// Puts an exchange's questions to the policy.
#include "gateway/stages.h"

// Many servers act on these in place of the method, so a rule must hold for both.
static bool is_method_override(struct slice name) {
    static const struct slice names[] = {
        SLICE_INIT("X-HTTP-Method-Override"),
        SLICE_INIT("X-HTTP-Method"),
        SLICE_INIT("X-Method-Override"),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (http_names_alike(name, names[i]))
            return true;
    return false;
}

static enum step find_method_override(struct exchange *exchange) {
    const struct head *request = &exchange->request;
    for (size_t i = 0; i < request->field_count; i++) {
        struct slice method = request->fields[i].value;
        if (!is_method_override(request->fields[i].name) || method.length == 0)
            continue;
        if (!http_is_token(method) ||
            (exchange->method_override.length && !slice_equal(exchange->method_override, method)))
            return exchange_refuse(exchange, REASON_BAD_REQUEST,
                                   "the fields that override the method do not name one method");
        exchange->method_override = method;
    }
    return STEP_NEXT;
}

static struct question overridden_question(const struct exchange *exchange) {
    struct question question = exchange->question;
    question.method = exchange->method_override;
    return question;
}

static enum step refuse_by_verdict(struct exchange *exchange, const struct question *question,
                                   const struct address *address) {
    SCOPED(buffer_free) struct buffer detail = {0};
    judge_explain(&detail, exchange->policy, question, &exchange->verdict, address);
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
    exchange->verdict = judge(exchange->policy, &exchange->question);
    if (!exchange->verdict.allowed)
        return refuse_by_verdict(exchange, &exchange->question, NULL);
    if (!is_request) {
        exchange->way = ways[exchange->verdict.protocol];
        return STEP_NEXT;
    }
    enum step step = find_method_override(exchange);
    if (step != STEP_NEXT || exchange->method_override.length == 0)
        return step;
    struct question overridden = overridden_question(exchange);
    struct verdict verdict = judge(exchange->policy, &overridden);
    if (verdict.allowed)
        return STEP_NEXT;
    exchange->verdict = verdict;
    return refuse_by_verdict(exchange, &overridden, NULL);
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
    return exchange_refuse(exchange, REASON_FOREIGN_CREDENTIAL,
                           "\"%.*s\" holds a credential that is not this task's placeholder; for "
                           "%s, send the placeholder from the task's environment, or nothing",
                           SLICE_FORMAT(slice_first(offender, 100)),
                           exchange->destination.host.text);
}

struct permit exchange_permit(const struct exchange *exchange, const struct address *address) {
    struct address_ranges private_ranges = exchange->worker->settings->upstream.private_ranges;
    if (exchange->method_override.length) {
        struct question overridden = overridden_question(exchange);
        struct permit permit =
            judge_address(exchange->policy, &overridden, address, private_ranges);
        if (!permit.verdict.allowed)
            return permit;
    }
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
    return refuse_by_verdict(exchange, &exchange->question, &exchange->address);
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
