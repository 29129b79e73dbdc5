// An open connection to an upstream. It belongs to one task, and is never used for another.
#pragma once

#include "h1/client.h"
#include "http/host.h"
#include "task/task.h"
#include "tunnel/tunnel.h"

enum link_kind {
    LINK_TUNNEL,
    LINK_HTTP,
    LINK_HTTPS,
};

// What a request must have in common with a link to use it, as bytes for a table.
struct link_key {
    uint64_t task_serial;
    uint16_t port;
    uint8_t kind;
    char host[HOST_NAME_LIMIT];
};

struct link {
    enum link_kind kind;
    struct task *task;
    struct peer peer;
    struct channel *channel;
    bool reused;
    union {
        struct tunnel tunnel;
        struct h1_client http;
    };

    // In the pool:
    struct pool *pool;
    struct link_key key;
    size_t key_length;
    struct list_node by_age;
    struct link *newer, *older; // with the same key
    struct job job;
    struct timer timer;
};

// Takes `channel`, even if there is no memory.
MUST_USE struct link *link_new(enum link_kind kind, struct task *task, const struct peer *peer,
                               struct channel *channel, const struct limits *limits);
// Closes cleanly, unless its stream was aborted.
void link_free(struct link *link);

// The stream for one request, or for the tunnel. It wakes `job`.
struct stream *link_lend(struct link *link, struct job *job);

// Whether it failed as a connection does that the upstream had closed while it was idle.
bool link_was_stale(const struct link *link);
