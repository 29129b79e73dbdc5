#include "upstream/pool.h"

static struct slice make_key(struct link_key *key, const struct task *task,
                             const struct destination *destination, enum link_kind kind) {
    key->task_serial = task->serial;
    key->port = destination->port;
    key->kind = (uint8_t)kind;
    memcpy(key->host, destination->host.text, destination->host.length);
    static_assert(offsetof(struct link_key, host) == 11, "a key has no padding");
    return (struct slice){(char *)key, offsetof(struct link_key, host) + destination->host.length};
}

static struct slice key_of(const struct link *link) {
    return (struct slice){(const char *)&link->key, link->key_length};
}

static void take_out(struct pool *pool, struct link *link) {
    if (link->older)
        link->older->newer = link->newer;
    if (link->newer) {
        link->newer->older = link->older;
    } else if (link->older) {
        bool replaced = table_put(&pool->newest, key_of(link->older), link->older);
        assert(replaced);
    } else {
        table_remove(&pool->newest, key_of(link));
    }
    list_remove(&link->by_age);
    pool->count--;
    timer_stop(&link->timer);
    job_cancel(&link->job);
}

static void evict(struct pool *pool, struct link *link) {
    take_out(pool, link);
    link_free(link);
}

// Bytes that nobody asked for would be taken for the next request's response.
static bool is_quiet(struct link *link) {
    return channel_fill(link->channel, 1).length == 0 && link->channel->input == INPUT_OPEN;
}

static void watch(struct job *job) {
    struct link *link = OWNER_OF(job, struct link, job);
    if (link->timer.expired || !is_quiet(link))
        evict(link->pool, link);
}

void pool_init(struct pool *pool, struct loop *loop, const struct limits *limits, size_t limit) {
    *pool = (struct pool){.loop = loop, .limits = limits, .limit = limit};
    list_init(&pool->by_age);
}

void pool_free(struct pool *pool) {
    while (pool_close_oldest(pool))
        continue;
    table_free(&pool->newest);
}

struct link *pool_take(struct pool *pool, const struct task *task,
                       const struct destination *destination, enum link_kind kind,
                       bool must_be_fresh) {
    struct link_key storage;
    struct slice key = make_key(&storage, task, destination, kind);
    for (struct link *link; (link = table_get(&pool->newest, key));) {
        take_out(pool, link);
        if (must_be_fresh)
            channel_poll(link->channel);
        if (is_quiet(link)) {
            link->reused = true;
            return link;
        }
        link_free(link);
    }
    return NULL;
}

void pool_give(struct pool *pool, struct link *link) {
    job_init(&link->job, pool->loop, watch);
    if (link->kind == LINK_TUNNEL || !h1_client_reclaim(&link->http, &link->job) ||
        !is_quiet(link)) {
        link_free(link);
        return;
    }
    if (pool->count == pool->limit)
        pool_close_oldest(pool);
    if (!link->pool) {
        link->pool = pool;
        link->key_length =
            make_key(&link->key, link->task, &link->peer.destination, link->kind).length;
        timer_init(&link->timer, &link->job);
    }
    link->newer = NULL;
    link->older = table_get(&pool->newest, key_of(link));
    if (!table_put(&pool->newest, key_of(link), link)) {
        link_free(link);
        return;
    }
    if (link->older)
        link->older->newer = link;
    list_append(&pool->by_age, &link->by_age);
    pool->count++;
    timer_start(&link->timer, pool->limits->pool_idle_ms);
}

void pool_close_ended(struct pool *pool, int64_t now_ms) {
    LIST_EACH(node, &pool->by_age) {
        struct link *link = OWNER_OF(node, struct link, by_age);
        if (task_is_live(link->task, now_ms))
            continue;
        if (channel_has_unsent(link->channel))
            channel_doom(link->channel);
        evict(pool, link);
    }
}

bool pool_close_oldest(struct pool *pool) {
    struct list_node *oldest = list_first(&pool->by_age);
    if (oldest)
        evict(pool, OWNER_OF(oldest, struct link, by_age));
    return oldest != NULL;
}
