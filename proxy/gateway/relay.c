// Moves parts between an exchange's two streams. Each direction goes, and ends, by itself.
#include "gateway/stages.h"

// The last thing done to a request, to a copy of it, once its peer is known.
enum step stage_inject(struct exchange *exchange) {
    struct credential_scope scope = exchange_credential_scope(exchange);
    struct head outgoing;
    exchange->injection =
        credentials_inject(&scope, exchange->verdict.secret, &exchange->link->peer,
                           &exchange->request, &exchange->arena, &outgoing);
    if (exchange->injection == INJECTION_FAILED)
        return exchange_refuse(exchange, REASON_SECRET_UNAVAILABLE,
                               "the request's credentials could not be put in place");
    stream_send(exchange->upstream_stream, (struct part){.kind = PART_HEAD, .head = &outgoing});
    if (exchange->up.ended) // in a replay
        stream_send(exchange->upstream_stream, (struct part){.kind = PART_END});
    return STEP_NEXT;
}

static void note_request_part(struct exchange *exchange, struct part *part) {
    if (part->kind != PART_TRAILERS)
        return;
    struct credential_scope scope = exchange_credential_scope(exchange);
    head_remove(part->head, SLICE("Proxy-Authorization"));
    method_override_strip(part->head);
    credentials_strip_trailers(&scope, part->head);
}

static void note_response_part(struct exchange *exchange, struct part *part) {
    if (part->kind == PART_HEAD && !head_is_interim(part->head)) {
        exchange->status = part->head->status;
        timer_stop(&exchange->timer);
    } else if (part->kind == PART_END && part->unconfirmed) {
        exchange->fault.detail =
            "the upstream's TLS ended with no closing alert, so the body may be incomplete";
    }
}

struct direction {
    struct stream *from, *to;
    struct flow *flow;
    void (*note)(struct exchange *exchange, struct part *part);
};

// Passes on all that there is room for. Returns NOTHING or ABORT.
static struct part pump(struct exchange *exchange, const struct direction *direction, bool *moved) {
    for (;;) {
        struct part part = stream_receive(direction->from, stream_room(direction->to));
        if (part.kind == PART_NOTHING || part.kind == PART_ABORT)
            return part;
        direction->note(exchange, &part);
        direction->flow->bytes += part.kind == PART_DATA ? part.data.length : 0;
        direction->flow->ended = part.kind == PART_END;
        stream_send(direction->to, part);
        *moved = true;
    }
}

// A response that is whole stays so, even if its request never is.
static bool is_answered(const struct exchange *exchange) {
    return exchange->down.ended && (exchange->way == WAY_REQUEST || exchange->up.ended);
}

static enum step lose_client(struct exchange *exchange, struct fault fault) {
    return exchange->up.ended && exchange->down.ended ? STEP_DONE : exchange_fail(exchange, fault);
}

static enum step lose_upstream(struct exchange *exchange, struct fault fault) {
    if (is_answered(exchange))
        return STEP_DONE;
    if (exchange->way != WAY_REQUEST)
        return exchange_blame_upstream(exchange, "the tunnel to", fault);
    if (link_was_stale(exchange->link) && exchange_is_safe_to_repeat(exchange))
        return STEP_REPLAY;
    return exchange_blame_upstream(exchange, "the response from", fault);
}

static enum step take_stock(struct exchange *exchange, bool upstream_has_all) {
    // After an early error or redirect, a client is entitled to stop sending and wait.
    if (exchange->down.ended &&
        (exchange->status >= 300 || (exchange->up.ended && upstream_has_all)))
        return STEP_DONE;
    if (exchange->up.ended && !exchange->status &&
        exchange_is_late(exchange, exchange->worker->settings->limits.response_ms))
        return exchange_blame_upstream(
            exchange, "the response from",
            (struct fault){REASON_TIMEOUT, "it did not begin within limits.response_timeout"});
    return STEP_WAIT;
}

enum step stage_relay(struct exchange *exchange) {
    struct stream *client = exchange->client_stream, *upstream = exchange->upstream_stream;
    const struct direction up = {client, upstream, &exchange->up, note_request_part};
    const struct direction down = {upstream, client, &exchange->down, note_response_part};
    if (exchange->way != WAY_REQUEST)
        exchange->status = 200;

    // A flush makes room, so go round again. This ends: a turn of the loop brings only so much.
    for (;;) {
        bool moved = false;
        bool was_full = !stream_room(upstream); // of a large head
        // Nothing is flushed before this check, so a request that is malformed in what has arrived
        // so far does not leave at all.
        struct part stop = pump(exchange, &up, &moved);
        if (stop.kind == PART_ABORT)
            return lose_client(exchange, stop.fault);
        bool upstream_has_all = stream_flush(upstream);
        moved |= was_full && stream_room(upstream);

        stop = pump(exchange, &down, &moved);
        stream_flush(client);
        if (stop.kind == PART_ABORT)
            return lose_upstream(exchange, stop.fault);

        enum step step = take_stock(exchange, upstream_has_all);
        if (step != STEP_WAIT || !moved)
            return step;
    }
}
