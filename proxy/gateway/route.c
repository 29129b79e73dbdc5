// Gets an exchange a link to its destination: one from the pool, or a new one.
#include "gateway/stages.h"

static enum link_kind kind_of(const struct exchange *exchange) {
    if (exchange->way != WAY_REQUEST)
        return LINK_TUNNEL;
    return exchange->uses_tls ? LINK_HTTPS : LINK_HTTP;
}

static void note_permit(struct exchange *exchange, const struct permit *permit) {
    exchange->verdict = permit->verdict;
    exchange->address = permit->address;
    exchange->has_address = true;
}

static void use_link(struct exchange *exchange, struct link *link) {
    exchange->link = link;
    exchange->upstream_stream = link_lend(link, &exchange->job);
}

bool exchange_is_safe_to_repeat(const struct exchange *exchange) {
    const struct head *request = &exchange->request;
    return !request->has_body && exchange->question.override.length == 0 &&
           (head_method_is(request, "GET") || head_method_is(request, "HEAD") ||
            head_method_is(request, "OPTIONS"));
}

enum step stage_reuse_link(struct exchange *exchange) {
    struct pool *pool = &exchange->worker->pool;
    if (exchange->is_replay)
        return STEP_NEXT;
    struct link *link = pool_take(pool, exchange->task, &exchange->destination, kind_of(exchange),
                                  !exchange_is_safe_to_repeat(exchange));
    if (!link)
        return STEP_NEXT;
    struct permit permit = exchange_permit(exchange, &link->peer.address);
    if (permit.verdict.allowed) {
        note_permit(exchange, &permit);
        use_link(exchange, link);
    } else {
        link_free(link); // another of the name's addresses may do
    }
    return STEP_NEXT;
}

static void know_addresses(struct lookup *lookup, const struct address *addresses, size_t count) {
    lookup->state = LOOKUP_DONE;
    lookup->count = size_min(count, LOOKUP_ADDRESS_LIMIT);
    memcpy(lookup->addresses, addresses, lookup->count * sizeof *addresses);
}

static void start_lookup(struct exchange *exchange) {
    const struct host *host = &exchange->destination.host;
    const struct fixed_host *fixed =
        table_get(&exchange->worker->settings->upstream.hosts, host_text(host));
    if (host->is_address)
        know_addresses(&exchange->lookup, &host->address, 1);
    else if (fixed)
        know_addresses(&exchange->lookup, fixed->addresses, fixed->count);
    else
        resolver_lookup(exchange->worker->resolver, host_text(host), &exchange->lookup,
                        &exchange->job);
}

enum step stage_resolve(struct exchange *exchange) {
    const struct lookup *lookup = &exchange->lookup;
    const char *name = exchange->destination.host.text;
    if (exchange->link)
        return STEP_NEXT;
    if (!exchange->has_looked_up)
        start_lookup(exchange);
    exchange->has_looked_up = true;
    if (lookup->state == LOOKUP_DONE)
        return STEP_NEXT;
    if (lookup->state != LOOKUP_WAITING)
        return exchange_refuse(
            exchange, lookup->state == LOOKUP_OVERLOADED ? REASON_OVERLOADED : REASON_DNS_FAILED,
            "looking up %s failed: %s", name, lookup->problem);
    if (exchange_is_late(exchange, exchange->worker->settings->limits.resolve_ms))
        return exchange_refuse(exchange, REASON_DNS_FAILED,
                               "looking up %s failed: no answer came within limits.resolve_timeout",
                               name);
    return STEP_WAIT;
}

enum step stage_dial(struct exchange *exchange) {
    if (exchange->link)
        return STEP_NEXT;
    if (!exchange->dial) {
        struct dial_request request = {kind_of(exchange), exchange->task, exchange->permits,
                                       exchange->permit_count};
        exchange->dial =
            dial_new(&exchange->worker->dialler, &request, &exchange->arena, &exchange->job);
        if (!exchange->dial)
            return exchange_fail(exchange, fault_no_memory);
    }
    struct dial_result result;
    enum dial_state state = dial_advance(exchange->dial, &result);
    if (state == DIAL_WAITING)
        return STEP_WAIT;
    dial_stop(exchange->dial);
    note_permit(exchange, result.permit);
    if (state != DIAL_DONE)
        return exchange_blame_upstream(
            exchange, result.fault.reason == REASON_TLS_FAILED ? "TLS with" : "connecting to",
            result.fault);
    use_link(exchange, result.link);
    return STEP_NEXT;
}
