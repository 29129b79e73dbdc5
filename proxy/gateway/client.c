#include "gateway/client.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "gateway/exchange.h"

enum {
    POLL_MS = 100, // for what no event announces
    // Closing on unread input resets the connection, which can destroy the last response before the
    // client has read it. So input is dropped for as long as it keeps coming, up to a limit.
    LINGER_SILENCE_MS = 5000,
    LINGER_LIMIT_MS = 30000,
};

static const struct limits *limits_of(const struct client *client) {
    return &client->worker->settings->limits;
}

static void await_request(struct client *client) {
    const struct limits *limits = limits_of(client);
    timer_start(&client->timer, client->task ? limits->idle_ms : limits->head_ms);
}

static void leave_strangers(struct client *client) {
    if (!client->is_stranger)
        return;
    client->is_stranger = false;
    client->worker->stranger_count--;
    list_remove(&client->node);
    list_append(&client->worker->clients, &client->node);
}

static void leave_task(struct client *client) {
    if (client->task)
        task_remove_connection(client->task);
    task_release(client->task);
    client->task = NULL;
    client->is_known_by_source = false;
}

bool client_join(struct client *client, struct task *task, const struct policy *policy) {
    if (client->task == task)
        return true;
    if (!task_add_connection(task, policy->connection_limit))
        return false;
    leave_task(client);
    client->task = task_hold(task);
    leave_strangers(client);
    return true;
}

static void destroy(struct client *client) {
    h1_server_reclaim(&client->http, NULL);
    if (!channel_flush(client->channel))
        channel_doom(client->channel); // or a response cut short could pass for whole
    leave_task(client);
    channel_free(client->channel);
    leave_strangers(client);
    list_remove(&client->node);
    timer_stop(&client->timer);
    job_cancel(&client->job);
    free(client);
}

// What came before a failure is sound, and may include whole responses, so the reset waits for it.
static void await_reset(struct client *client) {
    int64_t now_us = clock_steady_us();
    if (!client->linger_until_us)
        client->linger_until_us = now_us + (int64_t)LINGER_LIMIT_MS * 1000;
    channel_flush(client->channel);
    if (client->cut.reason || channel_is_broken(client->channel) ||
        !channel_has_unsent(client->channel) || now_us >= client->linger_until_us)
        destroy(client);
    else
        timer_start(&client->timer, POLL_MS);
}

static void linger(struct client *client) {
    struct channel *channel = client->channel;
    if (channel_is_doomed(channel)) {
        await_reset(client);
        return;
    }
    bool heard = false;
    for (; channel_fill(channel, BUFFER_PAYLOAD).length; heard = true)
        buffer_free(&channel->in);
    bool flushed = channel_flush(channel);
    bool in_haste = client->cut.reason && client->cut.reason != REASON_TASK_ENDED;
    if (in_haste || client->timer.expired || channel_is_broken(channel) ||
        (flushed && channel->input != INPUT_OPEN)) {
        destroy(client);
    } else if (!flushed && !client->cut.reason) {
        if (!client->timer.running)
            timer_start(&client->timer, limits_of(client)->idle_ms);
    } else if (!client->linger_until_us) {
        client->linger_until_us = clock_steady_us() + (int64_t)LINGER_LIMIT_MS * 1000;
        timer_start(&client->timer, LINGER_SILENCE_MS);
    } else if (heard && clock_steady_us() < client->linger_until_us) {
        timer_start(&client->timer, LINGER_SILENCE_MS);
    }
}

static void start_closing(struct client *client) {
    client->mode = CLIENT_CLOSING;
    timer_stop(&client->timer);
    channel_finish(client->channel);
    linger(client);
}

// What cannot be recorded is not read.
static bool stall(struct client *client) {
    if (client->is_stalled)
        await_request(client);
    client->is_stalled = audit_health(client->worker->audit) == AUDIT_FULL && !client->cut.reason;
    if (client->is_stalled)
        timer_start(&client->timer, POLL_MS);
    return client->is_stalled;
}

static void serve(struct client *client) {
    bool must_go = client->cut.reason || client->timer.expired;
    if (client->cut.reason)
        h1_server_give_up(&client->http, client->cut);
    else if (client->timer.expired)
        h1_server_give_up(&client->http,
                          (struct fault){REASON_BAD_REQUEST, "the request did not arrive in time"});

    struct arena arena = {0};
    struct head request;
    struct fault fault;
    enum h1_server_news news = h1_server_next(&client->http, &arena, &request, &fault);
    if (news == H1_SERVER_REQUEST) {
        timer_stop(&client->timer);
        client->exchange = exchange_start(client, &arena, &request, fault);
        if (!client->exchange)
            start_closing(client);
    } else if (news == H1_SERVER_FINISHED || must_go) {
        start_closing(client);
    } else if (news == H1_SERVER_RECEIVING) {
        timer_stop(&client->timer);
    } else if (!client->timer.running) {
        await_request(client);
    }
}

static void run(struct job *job) {
    struct client *client = OWNER_OF(job, struct client, job);
    if (client->exchange)
        return;
    if (client->mode == CLIENT_CLOSING)
        linger(client);
    else if (client->mode == CLIENT_TUNNEL || !h1_server_is_open(&client->http))
        start_closing(client);
    else if (!stall(client))
        serve(client);
}

// Counted from the start, a sandbox that is known by its address cannot hoard silent connections.
static void join_by_source(struct client *client) {
    struct worker *worker = client->worker;
    struct task *task = registry_find_by_source(worker->registry, &client->endpoint.address);
    const struct policy *policy =
        task ? settings_policy(worker->settings, task->policy.data) : NULL;
    client->is_known_by_source = policy && client_join(client, task, policy);
    task_release(task);
}

void client_start(struct worker *worker, int socket, const struct endpoint *endpoint) {
    struct client *client = calloc(1, sizeof *client);
    if (!client) {
        close(socket);
        return;
    }
    job_init(&client->job, worker->loop, run);
    client->channel = channel_from_socket(socket, &client->job);
    if (!client->channel) {
        free(client);
        return;
    }
    client->worker = worker;
    client->endpoint = *endpoint;
    client->is_stranger = true;
    worker->stranger_count++;
    list_append(&worker->strangers, &client->node);
    h1_server_init(&client->http, client->channel, limits_of(client), &client->job);
    timer_init(&client->timer, &client->job);
    timer_start(&client->timer, limits_of(client)->head_ms);
    join_by_source(client);
}

void client_cut(struct client *client, struct fault fault) {
    if (fault.reason == REASON_TASK_ENDED && !client->cut.reason &&
        channel_has_unsent(client->channel))
        channel_abort(client->channel);
    client->cut = fault;
    leave_strangers(client);
    job_wake(client->exchange ? client->exchange : &client->job);
}

void client_close_after(struct client *client) {
    h1_server_close_after(&client->http);
}

void client_accept_connect(struct client *client, struct stream *stream) {
    struct head accepted = {.status = 200, .phrase = SLICE("Connection established")};
    stream_send(stream, (struct part){.kind = PART_HEAD, .head = &accepted});
    stream_flush(stream);
    h1_server_reclaim(&client->http, client->exchange);
    client->mode = CLIENT_TUNNEL;
}

void client_open(struct client *client, enum client_mode mode,
                 const struct destination *destination) {
    client->mode = mode;
    client->destination = *destination;
    h1_server_init(&client->http, client->channel, limits_of(client), &client->job);
}

void client_end_exchange(struct client *client) {
    client->exchange = NULL;
    h1_server_reclaim(&client->http, &client->job);
    await_request(client);
    job_wake(&client->job);
}
