// One worker's idle links, kept for the next request of the same task to the same destination.
#pragma once

#include "base/table.h"
#include "upstream/link.h"

struct pool {
    struct loop *loop;
    const struct limits *limits;
    struct table newest; // by key
    struct list by_age;
    size_t count, limit;
};

void pool_init(struct pool *pool, struct loop *loop, const struct limits *limits, size_t limit);
void pool_free(struct pool *pool);

// The link that was used last, or NULL. The caller judges its address again.
// `must_be_fresh` spends a system call to learn of a close that the loop has yet to report.
MUST_USE struct link *pool_take(struct pool *pool, const struct task *task,
                                const struct destination *destination, enum link_kind kind,
                                bool must_be_fresh);

// Takes back a link whose stream is finished with: keeps it if it can carry another request.
void pool_give(struct pool *pool, struct link *link);

void pool_close_ended(struct pool *pool, int64_t now_ms);
// To free a descriptor. False if the pool is empty.
bool pool_close_oldest(struct pool *pool);
