// One worker's leaves, by host. When it is full, the one that has gone unused longest makes room.
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "tls/authority.h"

enum {
    LEAF_CACHE_LIMIT = 1024,
    LEAF_REUSE_MS = 24 * 3600 * 1000,
};

struct leaf_cache {
    const struct authority *authority;
    struct table by_host;
    struct list by_use; // the most recent last
};

void leaf_cache_init(struct leaf_cache *cache, const struct authority *authority);
void leaf_cache_free(struct leaf_cache *cache);

// A leaf that is good at `now_ms`, lent until the next call. NULL if none can be made.
MUST_USE X509 *leaf_cache_get(struct leaf_cache *cache, const struct host *host, int64_t now_ms);
