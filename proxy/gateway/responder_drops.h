// Counts the datagrams that a responder drops, and records each asker's count once a second.
#pragma once

#include "base/table.h"
#include "gateway/responder_answer.h"

struct drops {
    struct worker *worker;
    struct table counts;
    size_t stranger_count; // of those counts
    uint64_t others;       // from askers that there was no room to tell apart
    struct job job;
    struct timer timer;
};

void drops_init(struct drops *drops, struct worker *worker);
// Records what has been counted so far.
void drops_free(struct drops *drops);

// `reason` is REASON_RATE_LIMITED or REASON_AUDIT_UNAVAILABLE.
void drops_add(struct drops *drops, const struct asker *asker, enum reason reason);
