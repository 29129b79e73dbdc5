#include "tls/leaf_cache.h"

#include <stdlib.h>

#include "tls/mint.h"

_Static_assert(LEAF_REUSE_MS / 1000 <= LEAF_LIFE_SECONDS / 2, "replace a leaf long before its end");

struct leaf {
    struct list_node node;
    struct host host;
    X509 *certificate;
    int64_t minted_ms;
};

void leaf_cache_init(struct leaf_cache *cache, const struct authority *authority) {
    *cache = (struct leaf_cache){.authority = authority};
    list_init(&cache->by_use);
}

static void drop(struct leaf_cache *cache, struct leaf *leaf) {
    table_remove(&cache->by_host, host_text(&leaf->host));
    list_remove(&leaf->node);
    X509_free(leaf->certificate);
    free(leaf);
}

void leaf_cache_free(struct leaf_cache *cache) {
    LIST_EACH(node, &cache->by_use)
        drop(cache, OWNER_OF(node, struct leaf, node));
    table_free(&cache->by_host);
}

static struct leaf *add(struct leaf_cache *cache, const struct host *host, int64_t now_ms) {
    if (cache->by_host.count == LEAF_CACHE_LIMIT)
        drop(cache, OWNER_OF(list_first(&cache->by_use), struct leaf, node));
    struct leaf *leaf = malloc(sizeof *leaf);
    if (!leaf)
        return NULL;
    *leaf = (struct leaf){.host = *host,
                          .certificate = authority_mint(cache->authority, host, now_ms),
                          .minted_ms = now_ms};
    if (leaf->certificate && table_put(&cache->by_host, host_text(&leaf->host), leaf))
        return leaf;
    drop(cache, leaf);
    return NULL;
}

// A leaf from the future means that the clock has been set back.
static bool is_fresh(const struct leaf *leaf, int64_t now_ms) {
    return now_ms >= leaf->minted_ms && now_ms - leaf->minted_ms < LEAF_REUSE_MS;
}

X509 *leaf_cache_get(struct leaf_cache *cache, const struct host *host, int64_t now_ms) {
    struct leaf *leaf = table_get(&cache->by_host, host_text(host));
    if (leaf && !is_fresh(leaf, now_ms)) {
        drop(cache, leaf);
        leaf = NULL;
    }
    if (!leaf)
        leaf = add(cache, host, now_ms);
    if (!leaf)
        return NULL;
    list_remove(&leaf->node);
    list_append(&cache->by_use, &leaf->node);
    return leaf->certificate;
}
