#include "parent/parent.h"

bool parent_carries(const struct parent *parent, const struct destination *destination) {
    for (size_t i = 0; parent && i < parent->exception_count; i++)
        if (host_pattern_matches(&parent->exceptions[i], destination))
            return false;
    return parent != NULL;
}

bool parent_resolves(const struct parent *parent, const struct destination *destination) {
    return parent_carries(parent, destination) && parent->resolves &&
           !destination->host.is_address &&
           !table_get(parent->fixed_hosts, host_text(&destination->host));
}

static bool is_excepted(const struct parent *parent, const struct host_pattern *pattern) {
    for (size_t i = 0; i < parent->exception_count; i++)
        if (host_pattern_covers(&parent->exceptions[i], pattern))
            return true;
    return false;
}

static bool is_excepted_on(const struct parent *parent, struct host_pattern pattern,
                           uint16_t port) {
    pattern.ports = PORTS_ONE;
    pattern.port = port;
    return is_excepted(parent, &pattern);
}

bool parent_resolves_any(const struct parent *parent, const struct host_pattern *pattern) {
    if (!parent || !parent->resolves || pattern->kind == HOST_PATTERN_RANGE ||
        (pattern->kind == HOST_PATTERN_NAME && table_get(parent->fixed_hosts, pattern->name)))
        return false;
    if (pattern->ports == PORTS_WEB)
        return !is_excepted_on(parent, *pattern, HTTP_PORT) ||
               !is_excepted_on(parent, *pattern, HTTPS_PORT);
    return !is_excepted(parent, pattern);
}
