// The judge: pure functions from a policy and a question to a verdict. No I/O, no clock.
#pragma once

#include "base/buffer.h"
#include "http/reason.h"
#include "policy/policy.h"

// About one HTTP request or, with no `path`, about a tunnel to the destination.
struct question {
    const struct destination *destination;
    struct slice method;
    const struct path *path;
    int64_t now_ms;
};

// All zeroes is a refusal.
struct verdict {
    bool allowed;
    enum reason reason;          // if refused
    const struct rule *rule;     // the one that decided, or NULL if none matched
    enum protocol protocol;      // if allowed; PROTOCOL_HTTP for a tunnel means "open it"
    const struct secret *secret; // if allowed, the one to inject, or NULL
};

// Leave to dial one address for one question. Only judge_address() makes a valid one.
struct permit {
    struct verdict verdict;
    const struct destination *destination;
    struct address address;
};

// The first judgement, before DNS: address conditions count as met in `allow`, unmet in `deny`.
struct verdict judge(const struct policy *policy, const struct question *question);

// The second, of one address that the destination stands for. If there are `private_ranges`, no
// rule opens a non-public address outside them.
struct permit judge_address(const struct policy *policy, const struct question *question,
                            const struct address *address, struct address_ranges private_ranges);

// Appends a sentence that says what was refused and what would change it. `address` is the one
// that judge_address() refused, or NULL for a verdict of judge().
void judge_explain(struct buffer *out, const struct policy *policy, const struct question *question,
                   const struct verdict *verdict, const struct address *address);
