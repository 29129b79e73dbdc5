// For a question that no rule allows: the rule that came nearest, and what it lacked.
#pragma once

#include "policy/judge.h"

// From the slightest to the gravest.
enum shortfall {
    SHORT_EXPIRED = 1 << 0,
    SHORT_METHOD = 1 << 1,
    SHORT_PATH = 1 << 2,
    SHORT_PROTOCOL = 1 << 3, // it allows a tunnel, and this is a request
    SHORT_PORT = 1 << 4,
    SHORT_NAME = 1 << 5, // it is for "*.NAME", and this is NAME itself
};

struct miss {
    const struct rule *rule; // NULL if no allow is about the host
    const struct host_pattern *pattern;
    unsigned shortfalls;
};

struct miss miss_nearest(const struct policy *policy, const struct question *question,
                         size_t reading);
