// Ties an exchange to its task, and refuses it if no rule could matter.
#include "base/encoding.h"
#include "gateway/stages.h"

static struct task *find_by_login(struct exchange *exchange, struct slice credentials) {
    struct slice scheme, encoded, id, token;
    slice_split(credentials, ' ', &scheme, &encoded);
    SCOPED(buffer_free) struct buffer login = {0};
    if (!slice_equal_folded(scheme, SLICE("Basic")) ||
        !base64_decode(&login, slice_trim(encoded)) ||
        !slice_split(buffer_slice(&login), ':', &id, &token))
        return NULL;
    struct task *last = exchange->client->task; // spares the registry's lock
    if (last && slice_equal(last->id, id) && task_has_token(last, token))
        return task_hold(last);
    return registry_find_by_login(exchange->worker->registry, id, token);
}

// It refuses nothing itself: a record says more once the destination has been read too.
enum step stage_identify_task(struct exchange *exchange) {
    struct client *client = exchange->client;
    const struct field *login = head_find(&exchange->request, SLICE("Proxy-Authorization"));
    // A connection stays with its task even if its address has a new owner by now, and so does a
    // malformed head, whose login may have been cut off.
    bool stays = client->mode != CLIENT_PROXY || client->is_known_by_source ||
                 (client->task && exchange->head_fault.reason);
    if (login && client->mode == CLIENT_PROXY)
        exchange->task = find_by_login(exchange, login->value);
    else if (stays)
        exchange->task = task_hold(client->task);
    else
        exchange->task =
            registry_find_by_source(exchange->worker->registry, &client->endpoint.address);
    return STEP_NEXT;
}

static enum step refuse_stranger(struct exchange *exchange) {
    if (head_find(&exchange->request, SLICE("Proxy-Authorization")))
        return exchange_refuse(exchange, REASON_NO_TASK,
                               "the proxy login is not the ID and token of a task; use the "
                               "environment that `tollhouse task create` prints");
    char source[ADDRESS_TEXT_SIZE];
    return exchange_refuse(exchange, REASON_NO_TASK,
                           "there is no proxy login, and %s is the source of no live task; use the "
                           "environment that `tollhouse task create` prints",
                           address_format(&exchange->client->endpoint.address, source));
}

enum step stage_admit(struct exchange *exchange) {
    struct client *client = exchange->client;
    struct task *task = exchange->task;
    if (client->cut.reason)
        return exchange_fail(exchange, client->cut);
    if (!task)
        return refuse_stranger(exchange);
    if (!task_is_live(task, exchange->started_ms))
        return exchange_fail(exchange, fault_task_ended);
    if (audit_health(exchange->worker->audit) != AUDIT_HEALTHY)
        return exchange_refuse(exchange, REASON_AUDIT_UNAVAILABLE,
                               "the audit log cannot be written, and nothing leaves unrecorded; "
                               "service resumes when the operator has mended that");
    const struct policy *policy = settings_policy(exchange->worker->settings, task->policy.data);
    if (!policy)
        return exchange_refuse(exchange, REASON_NOT_ALLOWED,
                               "the task's policy \"%s\" is no longer in the configuration",
                               task->policy.data);
    if (!client_join(client, task, policy))
        return exchange_refuse(exchange, REASON_RATE_LIMITED,
                               "the task has %u connections open, which is limits.connections of "
                               "policy \"%s\"; close one, or have the limit raised",
                               (unsigned)policy->connection_limit, policy->name);
    exchange->policy = policy;
    head_remove(&exchange->request, SLICE("Proxy-Authorization"));
    return STEP_NEXT;
}
