// The host patterns of rules and secrets. Names go through the same parser as a request's.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "http/host.h"

enum host_pattern_kind {
    HOST_PATTERN_NAME,  // a.com
    HOST_PATTERN_BELOW, // *.a.com
    HOST_PATTERN_RANGE, // an address or a CIDR
    HOST_PATTERN_ANY,   // *
};

enum port_pattern {
    PORTS_WEB, // 80 and 443
    PORTS_ONE,
    PORTS_ALL,
};

struct host_pattern {
    enum host_pattern_kind kind;
    struct slice name; // canonical, without "*."
    struct address_range range;
    enum port_pattern ports;
    uint16_t port;
};

// `unstated` applies when the text has no port. The error says what is wrong and shows the fix.
MUST_USE bool host_pattern_parse(struct slice text, enum port_pattern unstated, struct arena *arena,
                                 struct host_pattern *pattern, struct error *error);

bool host_pattern_matches(const struct host_pattern *pattern,
                          const struct destination *destination);

bool host_pattern_has_port(const struct host_pattern *pattern, uint16_t port);

// Of two patterns that match one destination, the more specific has the greater rank: first by
// host, then by ports. It is never 0.
uint32_t host_pattern_rank(const struct host_pattern *pattern);

// Whether `outer` matches every destination that `inner` does.
bool host_pattern_covers(const struct host_pattern *outer, const struct host_pattern *inner);
