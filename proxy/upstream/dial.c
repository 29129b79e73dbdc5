#include "upstream/dial.h"

#include <errno.h>

#include "base/file.h"
#include "net/socket.h"
#include "tls/channel.h"

enum {
    HEAD_START_MS = 250
};

struct attempt {
    int socket; // -1 once it is over
    struct event writable;
    bool answered;
    struct job *job;
};

struct dial {
    const struct dialler *dialler;
    struct dial_request request;
    struct job *job;
    struct timer deadline, head_start;
    struct attempt *attempts; // one for each permit
    size_t started, pending;
    const struct permit *permit;
    struct fault fault;
    struct channel *channel; // once an address has answered
};

bool dialler_is_own_listener(const struct dialler *dialler, const struct endpoint *target) {
    for (size_t i = 0; i < dialler->listener_count; i++)
        if (socket_would_reach(target, &dialler->listeners[i]))
            return true;
    return false;
}

struct dial *dial_new(const struct dialler *dialler, const struct dial_request *request,
                      struct arena *arena, struct job *job) {
    assert(request->permit_count > 0);
    struct dial *dial = ARENA_NEW(arena, struct dial, 1);
    struct attempt *attempts = ARENA_NEW(arena, struct attempt, request->permit_count);
    if (!dial || !attempts)
        return NULL;
    *dial = (struct dial){.dialler = dialler,
                          .request = *request,
                          .job = job,
                          .attempts = attempts,
                          .permit = request->permits};
    timer_init(&dial->deadline, job);
    timer_init(&dial->head_start, job);
    timer_start(&dial->deadline, dialler->limits->connect_ms);
    return dial;
}

static void on_writable(evutil_socket_t socket, short what, void *context) {
    (void)socket, (void)what;
    struct attempt *attempt = context;
    attempt->answered = true;
    job_wake(attempt->job);
}

static void note_failure(struct dial *dial, const struct permit *permit, int code) {
    bool is_ours = code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS;
    const char *detail = strerrordesc_np(code);
    dial->permit = permit;
    dial->fault = (struct fault){is_ours ? REASON_OVERLOADED : REASON_CONNECT_FAILED,
                                 detail ? detail : "an unknown error"};
    timer_stop(&dial->head_start);
}

static void start_attempt(struct dial *dial) {
    const struct permit *permit = &dial->request.permits[dial->started];
    struct attempt *attempt = &dial->attempts[dial->started++];
    struct endpoint target = {permit->address, permit->destination->port};
    *attempt = (struct attempt){.socket = -1, .job = dial->job};
    // The caller has left these out already. This is the last line, so it takes nobody's word.
    if (!permit->verdict.allowed || address_classify(&target.address) == ADDRESS_FORBIDDEN ||
        dialler_is_own_listener(dial->dialler, &target)) {
        dial->fault = (struct fault){REASON_ADDRESS_REFUSED, "the address may not be dialled"};
        return;
    }
    attempt->socket = socket_start_connecting(&target);
    if (attempt->socket < 0) {
        note_failure(dial, permit, errno);
        return;
    }
    event_assign(&attempt->writable, loop_events(dial->job->loop), attempt->socket, EV_WRITE,
                 on_writable, attempt);
    if (event_add(&attempt->writable, NULL) != 0) {
        file_close(&attempt->socket);
        note_failure(dial, permit, ENOMEM);
        return;
    }
    dial->pending++;
    timer_start(&dial->head_start, HEAD_START_MS);
}

static void end_attempt(struct dial *dial, struct attempt *attempt) {
    if (attempt->socket < 0)
        return;
    event_del(&attempt->writable);
    file_close(&attempt->socket);
    dial->pending--;
}

static void end_attempts(struct dial *dial) {
    for (size_t i = 0; i < dial->started; i++)
        end_attempt(dial, &dial->attempts[i]);
    timer_stop(&dial->head_start);
    timer_stop(&dial->deadline);
}

static enum dial_state fail(struct dial *dial, enum reason reason, const char *detail) {
    dial->fault = (struct fault){reason, detail};
    return DIAL_FAILED;
}

static enum dial_state take_socket(struct dial *dial, size_t index) {
    int socket = dial->attempts[index].socket;
    dial->attempts[index].socket = -1;
    end_attempts(dial);
    dial->permit = &dial->request.permits[index];
    dial->fault = fault_no_memory;
    dial->channel = channel_from_socket(socket, dial->job);
    if (!dial->channel)
        return DIAL_FAILED;
    if (dial->request.kind != LINK_HTTPS)
        return DIAL_DONE;
    timer_start(&dial->deadline, dial->dialler->limits->handshake_ms);
    SSL *session = tls_session_for_upstream(dial->dialler->tls, &dial->permit->destination->host);
    return tls_channel_start(&dial->channel, session) ? DIAL_DONE : DIAL_FAILED;
}

static enum dial_state reach(struct dial *dial) {
    for (size_t i = 0; i < dial->started; i++) {
        struct attempt *attempt = &dial->attempts[i];
        if (attempt->socket < 0 || !attempt->answered)
            continue;
        int code = socket_take_error(attempt->socket);
        if (code == 0)
            return take_socket(dial, i);
        note_failure(dial, &dial->request.permits[i], code);
        end_attempt(dial, attempt);
    }
    if (dial->deadline.expired)
        return fail(dial, REASON_TIMEOUT, "no address answered within limits.connect_timeout");
    while (dial->started < dial->request.permit_count && !dial->head_start.running)
        start_attempt(dial);
    return dial->pending ? DIAL_WAITING : DIAL_FAILED;
}

static enum dial_state verify(struct dial *dial) {
    enum handshake handshake = tls_channel_handshake(dial->channel);
    if (handshake == HANDSHAKE_FAILED)
        return fail(dial, REASON_TLS_FAILED, dial->channel->problem);
    if (handshake == HANDSHAKE_WAITING && dial->deadline.expired)
        return fail(dial, REASON_TIMEOUT, "TLS was not set up within limits.handshake_timeout");
    if (handshake == HANDSHAKE_WAITING)
        return DIAL_WAITING;
    if (!tls_channel_is_verified(dial->channel))
        return fail(dial, REASON_TLS_FAILED, "its certificate was not verified");
    return DIAL_DONE;
}

static struct link *make_link(struct dial *dial) {
    struct peer peer = {.destination = *dial->permit->destination,
                        .address = dial->permit->address,
                        .verified = tls_channel_is_verified(dial->channel)};
    struct channel *channel = dial->channel;
    dial->channel = NULL;
    dial->fault = fault_no_memory;
    return link_new(dial->request.kind, dial->request.task, &peer, channel, dial->dialler->limits);
}

enum dial_state dial_advance(struct dial *dial, struct dial_result *result) {
    enum dial_state state = dial->channel ? DIAL_DONE : reach(dial);
    if (state == DIAL_DONE && dial->request.kind == LINK_HTTPS)
        state = verify(dial);
    struct link *link = state == DIAL_DONE ? make_link(dial) : NULL;
    *result = (struct dial_result){dial->permit, link, dial->fault};
    return state == DIAL_DONE && !link ? DIAL_FAILED : state;
}

void dial_stop(struct dial *dial) {
    if (!dial)
        return;
    end_attempts(dial);
    channel_free(dial->channel);
    dial->channel = NULL;
}
