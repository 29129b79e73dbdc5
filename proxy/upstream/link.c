#include "upstream/link.h"

#include <stdlib.h>

struct link *link_new(enum link_kind kind, struct task *task, const struct peer *peer,
                      struct channel *channel, const struct limits *limits) {
    struct link *link = calloc(1, sizeof *link);
    if (!link) {
        channel_free(channel);
        return NULL;
    }
    link->kind = kind;
    link->task = task_hold(task);
    link->peer = *peer;
    link->channel = channel;
    if (kind != LINK_TUNNEL)
        h1_client_init(&link->http, channel, limits, channel->owner);
    return link;
}

void link_free(struct link *link) {
    if (link->kind != LINK_TUNNEL)
        h1_client_reclaim(&link->http, NULL);
    channel_finish(link->channel);
    channel_free(link->channel);
    task_release(link->task);
    free(link);
}

struct stream *link_lend(struct link *link, struct job *job) {
    if (link->kind == LINK_TUNNEL)
        return tunnel_open(&link->tunnel, link->channel, REASON_BAD_RESPONSE, job);
    return h1_client_lend(&link->http, job);
}

bool link_was_stale(const struct link *link) {
    return link->reused && !link->http.heard;
}
