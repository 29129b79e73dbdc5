#include "gateway/report.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/json.h"
#include "tls/channel.h"

static void append_member(struct buffer *out, const char *name, struct slice value) {
    if (value.length == 0)
        return;
    buffer_format(out, ",\"%s\":", name);
    json_append_string(out, value);
}

// RFC 9457.
static void write_problem(struct buffer *out, const struct exchange *exchange,
                          const struct reason_terms *terms) {
    buffer_format(out, "{\"title\":\"%s\",\"status\":%u", terms->title, terms->status);
    append_member(out, "reason", slice_of(terms->name));
    append_member(out, "detail", slice_of(exchange->fault.detail));
    append_member(out, "task", exchange->task ? exchange->task->id : (struct slice){0});
    append_member(out, "id", slice_of(exchange->id));
    buffer_append(out, SLICE("}\n"));
}

// Most clients throw away the body of a refused CONNECT, but many show its status line.
static struct slice write_phrase(char *text, size_t size, const struct exchange *exchange,
                                 const struct reason_terms *terms) {
    if (exchange->way == WAY_REQUEST || !exchange->fault.detail)
        return slice_of(terms->title);
    (void)snprintf(text, size, "%s (tollhouse: %s: %s)", terms->title, terms->name,
                   exchange->fault.detail);
    for (char *c = text; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return slice_of(text);
}

static void send_refusal(struct exchange *exchange, const struct reason_terms *terms) {
    SCOPED(buffer_free) struct buffer body = {0};
    write_problem(&body, exchange, terms);
    if (body.failed)
        buffer_free(&body);
    char proxy_status[128], phrase[512];
    (void)snprintf(proxy_status, sizeof proxy_status, "tollhouse; error=%s; details=\"%s\"",
                   terms->proxy_error, terms->name);
    struct field fields[4] = {
        {.name = SLICE("Proxy-Status"), .value = slice_of(proxy_status)},
        {.name = SLICE("Content-Type"), .value = SLICE("application/problem+json")},
        {.name = SLICE("Cache-Control"), .value = SLICE("no-store")},
    };
    struct head head = {.status = terms->status,
                        .phrase = write_phrase(phrase, sizeof phrase, exchange, terms),
                        .has_length = true,
                        .length = buffer_length(&body),
                        .has_body = buffer_length(&body) > 0,
                        .fields = fields,
                        .field_count = 3};
    if (terms->status == 407)
        fields[head.field_count++] = (struct field){.name = SLICE("Proxy-Authenticate"),
                                                    .value = SLICE("Basic realm=\"tollhouse\"")};
    else if (terms->status == 429)
        fields[head.field_count++] =
            (struct field){.name = SLICE("Retry-After"), .value = SLICE("1")};

    struct stream *stream = exchange->client_stream;
    stream_send(stream, (struct part){.kind = PART_HEAD, .head = &head});
    if (head.has_body)
        stream_send(stream, (struct part){.kind = PART_DATA, .data = buffer_slice(&body)});
    stream_send(stream, (struct part){.kind = PART_END});
    stream_flush(stream);
    exchange->status = terms->status;
}

static bool ends_connection(const struct exchange *exchange) {
    enum reason reason = exchange->fault.reason;
    // What a client sent behind its CONNECT was meant for the tunnel, and is not a next request.
    bool sent_ahead = exchange->way != WAY_REQUEST && buffer_length(&exchange->client->channel->in);
    return sent_ahead || exchange->client->cut.reason || reason == REASON_BAD_REQUEST ||
           reason == REASON_TASK_ENDED || reason == REASON_RATE_LIMITED ||
           reason == REASON_OVERLOADED;
}

void report_to_client(struct exchange *exchange) {
    const struct reason_terms *terms = reason_terms(exchange->fault.reason);
    struct client *client = exchange->client;
    bool can_answer = terms->status && !exchange->status && !channel_is_broken(client->channel);
    if (ends_connection(exchange))
        client_close_after(client);
    if (can_answer && !exchange_is_accepted(exchange))
        send_refusal(exchange, terms);
    else if (can_answer && exchange->opened_as == CLIENT_HTTPS &&
             client->channel == exchange->client_tunnel.channel)
        tls_refuse(client->channel);
    else
        stream_send(exchange->client_stream, (struct part){.kind = PART_ABORT});
}

static void describe_decision(const struct exchange *exchange, struct record *record) {
    static const char *const protocols[] = {
        [PROTOCOL_HTTP] = "http", [PROTOCOL_TLS] = "tls", [PROTOCOL_TCP] = "tcp"};
    const struct verdict *verdict = &exchange->verdict;
    if (verdict->rule)
        record->rule = verdict->rule->place;
    if (verdict->allowed && exchange->way != WAY_REQUEST)
        record->protocol = protocols[verdict->protocol];
    if (exchange->injection == INJECTION_DONE)
        record->secret = verdict->secret->name;
    else if (exchange->injection == INJECTION_WITHHELD_CLEARTEXT)
        record->secret_withheld = "cleartext";
    else if (exchange->injection == INJECTION_WITHHELD_TRACE)
        record->secret_withheld = "trace";
}

void report_to_audit(const struct exchange *exchange) {
    bool is_request = exchange->way == WAY_REQUEST;
    struct record record = {
        .time_ms = exchange->started_ms,
        .kind = is_request ? RECORD_REQUEST : RECORD_TUNNEL,
        .config = exchange->worker->settings->hash,
        .fault = exchange->fault,
        .client = &exchange->client->endpoint,
        .method = exchange->request.method,
        .destination = exchange->destination.port ? &exchange->destination : NULL,
        .path = head_path(&exchange->request),
        .query = head_query(&exchange->request),
        .address = exchange->has_address ? &exchange->address : NULL,
        .status = exchange->status,
        .bytes_up = exchange->up.bytes,
        .bytes_down = exchange->down.bytes,
        .duration_us = clock_steady_us() - exchange->started_us,
    };
    memcpy(record.id, exchange->id, sizeof record.id);
    if (exchange->task) {
        record.task = exchange->task->id;
        record.tenant = exchange->task->tenant;
        record.policy = exchange->task->policy;
    }
    if (is_request && record.destination)
        record.scheme = exchange->uses_tls ? SLICE("https") : SLICE("http");
    describe_decision(exchange, &record);
    audit_write(exchange->worker->audit, &record);
}
