#include "gateway/worker.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "gateway/client.h"
#include "net/socket.h"

enum {
    TICK_MS = 100,
    ACCEPTS_PER_TURN = 4, // few, so that the other workers get their share
    STRANGER_LIMIT = 4096,
    POOL_LIMIT = 1024,
};

// Nobody answers for a stranger, so the one that has had longest to name its task makes way.
static bool drop_oldest_stranger(struct worker *worker) {
    struct list_node *oldest = list_first(&worker->strangers);
    if (oldest)
        client_cut(OWNER_OF(oldest, struct client, node),
                   (struct fault){REASON_OVERLOADED, "too many connections belong to no task"});
    return oldest != NULL;
}

static void pause_accepting(struct worker *worker) {
    event_del(worker->listening);
    worker->is_accepting = false;
}

static void on_connection(evutil_socket_t listener, short what, void *context) {
    (void)what;
    struct worker *worker = context;
    if (audit_health(worker->audit) == AUDIT_FULL) {
        pause_accepting(worker);
        return;
    }
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct endpoint peer;
        int socket = socket_accept(listener, &peer);
        if (socket < 0) {
            bool is_short =
                errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
            // The kernel says so even when nobody is waiting; only the first try knows of one.
            if (is_short && i == 0 && !pool_close_oldest(&worker->pool) &&
                !drop_oldest_stranger(worker))
                pause_accepting(worker);
            return;
        }
        if (worker->stranger_count >= worker->stranger_limit)
            drop_oldest_stranger(worker);
        client_start(worker, socket, &peer);
    }
}

static void cut_ended_tasks(struct worker *worker) {
    int64_t now_ms = clock_now_ms();
    LIST_EACH(node, &worker->clients) {
        struct client *client = OWNER_OF(node, struct client, node);
        if (client->task && !task_is_live(client->task, now_ms))
            client_cut(client, fault_task_ended);
    }
    pool_close_ended(&worker->pool, now_ms);
}

static void tick(struct job *job) {
    struct worker *worker = OWNER_OF(job, struct worker, tick);
    uint64_t endings = registry_endings(worker->registry);
    if (endings != worker->endings_seen)
        cut_ended_tasks(worker);
    worker->endings_seen = endings;
    if (!worker->is_accepting)
        worker->is_accepting = event_add(worker->listening, NULL) == 0;
    timer_start(&worker->tick_timer, TICK_MS);
}

// Neither strangers nor idle links may take the descriptors that live requests need.
static size_t quarter_of_descriptors(const struct settings *settings) {
    return (size_t)getdtablesize() / 4 / settings->workers + 1;
}

static bool equip(struct worker *worker, const struct gateway *gateway, struct error *error) {
    const struct settings *settings = gateway->settings;
    worker->loop = loop_new(error);
    if (!worker->loop)
        return false;
    job_init(&worker->tick, worker->loop, tick);
    timer_init(&worker->tick_timer, &worker->tick);
    pool_init(&worker->pool, worker->loop, &settings->limits,
              size_min(POOL_LIMIT, quarter_of_descriptors(settings)));
    worker->tls = tls_context_new(gateway->authority, gateway->roots, error);
    if (!worker->tls)
        return false;
    worker->resolver = resolver_new(worker->loop, settings->upstream.resolvers,
                                    settings->upstream.resolver_count, error);
    if (!worker->resolver)
        return false;
    worker->dialler = (struct dialler){.tls = worker->tls,
                                       .limits = &settings->limits,
                                       .listeners = &gateway->endpoint,
                                       .listener_count = 1,
                                       .resolver = worker->resolver,
                                       .parent = settings->upstream.proxy};
    worker->audit = audit_lane_new(gateway->audit);
    worker->listening = event_new(loop_events(worker->loop), gateway->listener,
                                  EV_READ | EV_PERSIST, on_connection, worker);
    return (worker->audit && worker->listening) || error_no_memory(error);
}

struct worker *worker_new(const struct gateway *gateway, struct error *error) {
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        error_no_memory(error);
        return NULL;
    }
    worker->settings = gateway->settings;
    worker->registry = gateway->registry;
    worker->identity = gateway->identity;
    worker->own_host = &gateway->advertised.host;
    worker->stranger_limit = size_min(STRANGER_LIMIT, quarter_of_descriptors(gateway->settings));
    list_init(&worker->clients);
    list_init(&worker->strangers);
    if (!equip(worker, gateway, error)) {
        worker_free(worker);
        return NULL;
    }
    return worker;
}

void worker_free(struct worker *worker) {
    if (worker->listening)
        event_free(worker->listening);
    if (worker->resolver)
        resolver_free(worker->resolver);
    if (worker->tls)
        tls_context_free(worker->tls);
    loop_free(worker->loop);
    free(worker);
}

void worker_run(struct worker *worker) {
    job_wake(&worker->tick);
    loop_run(worker->loop);

    const struct fault stopped = {REASON_GATEWAY_STOPPED, "the gateway was stopped"};
    timer_stop(&worker->tick_timer);
    LIST_EACH(node, &worker->strangers)
        client_cut(OWNER_OF(node, struct client, node), stopped);
    LIST_EACH(node, &worker->clients)
        client_cut(OWNER_OF(node, struct client, node), stopped);
    loop_run_jobs(worker->loop);
    assert(!list_first(&worker->clients));
    pool_free(&worker->pool);
    buffer_pool_free();
}

void worker_stop(struct worker *worker) {
    loop_stop(worker->loop);
}
