#include "http/host_pattern.h"

#include <stdio.h>

enum {
    RANGE_TEXT_SIZE = ADDRESS_TEXT_SIZE + sizeof "/128",
};

// A pattern taken apart: HOST[/BITS][:PORT]. IPv6 may be bare, or in brackets with or without BITS.
struct parts {
    struct slice host, bits, port;
    bool is_bracketed, has_bits, has_port;
};

static bool is_printable(struct slice text) {
    for (size_t i = 0; i < text.length; i++)
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == '\x7f')
            return false;
    return true;
}

// What is left of a pasted URL without its login, path, query and fragment.
static struct slice authority_of(struct slice rest) {
    struct slice dropped;
    slice_split(rest, '/', &rest, &dropped);
    slice_split(rest, '?', &rest, &dropped);
    slice_split(rest, '#', &rest, &dropped);
    while (slice_contains(rest, '@'))
        slice_split(rest, '@', &dropped, &rest);
    return rest;
}

// Catches what people often write for a host, in order to show the fix.
static bool check_habits(struct slice text, struct error *error) {
    struct slice scheme, rest;
    if (!is_printable(text))
        return error_set(error, "a host cannot contain a control character");
    if (slice_split(text, ':', &scheme, &rest) && slice_skip(&rest, SLICE("//")))
        return error_set(error, "a host is not a URL: write \"%.*s\", and put any path in `paths`",
                         SLICE_FORMAT(authority_of(rest)));
    if (slice_contains(text, '@'))
        return error_set(error, "a host has no login: write \"%.*s\"",
                         SLICE_FORMAT(authority_of(text)));
    if (slice_contains(text, ',') || slice_contains(slice_trim(text), ' '))
        return error_set(error, "\"%.*s\" is not one host: write several as a list, [a.com, b.com]",
                         SLICE_FORMAT(text));
    rest = text;
    if (slice_skip(&rest, SLICE(".")) && rest.length && rest.data[0] != '.')
        return error_set(error,
                         "\"%.*s\" starts with a dot: write \"*.%.*s\" for the names below it, and "
                         "\"%.*s\" for the name itself",
                         SLICE_FORMAT(text), SLICE_FORMAT(rest), SLICE_FORMAT(rest));
    return true;
}

static bool has_several_colons(struct slice text) {
    struct slice before, after;
    return slice_split(text, ':', &before, &after) && slice_contains(after, ':');
}

static bool split_bracketed(struct slice text, struct parts *parts) {
    struct slice rest;
    if (!slice_split(text, ']', &parts->host, &rest))
        return false;
    parts->has_port = slice_split(rest, ':', &rest, &parts->port);
    parts->has_bits = slice_split(parts->host, '/', &parts->host, &parts->bits);
    if (!parts->has_bits && slice_skip(&rest, SLICE("/"))) {
        parts->has_bits = true;
        parts->bits = rest;
    } else if (rest.length) {
        return false;
    }
    return slice_contains(parts->host, ':');
}

// Fails only for misplaced brackets.
static bool split(struct slice text, struct parts *parts) {
    *parts = (struct parts){.is_bracketed = slice_skip(&text, SLICE("["))};
    if (parts->is_bracketed)
        return split_bracketed(text, parts);
    parts->has_bits = slice_split(text, '/', &parts->host, &parts->bits);
    struct slice *last = parts->has_bits ? &parts->bits : &parts->host;
    if (!has_several_colons(*last))
        parts->has_port = slice_split(*last, ':', last, &parts->port);
    return true;
}

static bool malformed(struct slice text, const char *problem, struct error *error) {
    return error_set(error, "\"%.*s\" is not a valid host: %s", SLICE_FORMAT(text), problem);
}

static bool parse_range(struct slice text, const struct parts *parts, struct host_pattern *pattern,
                        struct error *error) {
    char joined[RANGE_TEXT_SIZE];
    int length = snprintf(joined, sizeof joined, "%.*s%s%.*s", SLICE_FORMAT(parts->host),
                          parts->has_bits ? "/" : "", SLICE_FORMAT(parts->bits));
    const char *problem = "the prefix length is too long";
    pattern->kind = HOST_PATTERN_RANGE;
    return (length < RANGE_TEXT_SIZE &&
            address_range_parse(slice_of(joined), &pattern->range, &problem)) ||
           malformed(text, problem, error);
}

static bool misplaced_star(struct slice text, struct slice name, struct error *error) {
    struct slice dropped;
    while (slice_contains(name, '*'))
        slice_split(name, '.', &dropped, &name);
    // Never suggest opening a whole top-level domain.
    struct host parent;
    const char *problem = NULL;
    bool is_usable = host_parse(name, &parent, &problem) && !parent.is_address &&
                     slice_contains(host_text(&parent), '.');
    return error_set(error,
                     "\"%.*s\" is not a valid host: '*' can only be the whole first label, as in "
                     "\"*.%s\"; otherwise list the names, or use a CIDR for addresses",
                     SLICE_FORMAT(text), is_usable ? parent.text : "example.com");
}

static bool parse_name(struct slice text, struct slice name, struct arena *arena,
                       struct host_pattern *pattern, struct error *error) {
    pattern->kind = slice_skip(&name, SLICE("*.")) ? HOST_PATTERN_BELOW : HOST_PATTERN_NAME;
    if (slice_contains(name, '*'))
        return misplaced_star(text, name, error);
    struct host host;
    const char *problem = NULL;
    if (!host_parse(name, &host, &problem))
        return malformed(text, problem, error);
    if (host.is_address)
        return malformed(text, "no name lies below an address; use a CIDR, as in 10.0.0.0/24",
                         error);
    pattern->name = (struct slice){arena_copy(arena, host_text(&host)), host.length};
    return pattern->name.data || error_no_memory(error);
}

static bool parse_host(struct slice text, const struct parts *parts, struct arena *arena,
                       struct host_pattern *pattern, struct error *error) {
    struct address address;
    if (address_parse(parts->host, &address))
        return parse_range(text, parts, pattern, error);
    if (parts->is_bracketed || has_several_colons(parts->host))
        return malformed(text,
                         "IPv6 is written fd00::1 or fd00::/8, with a port as "
                         "[fd00::1]:443, and with no zone",
                         error);
    if (parts->has_bits && parts->host.length && !ascii_is_digit(parts->host.data[0]))
        return error_set(error, "a host has no path: write \"%.*s\", and put the path in `paths`",
                         SLICE_FORMAT(parts->host));
    if (parts->has_bits)
        return malformed(text,
                         "a CIDR is written 10.0.0.0/24, with a port as 10.0.0.0/24:443, and "
                         "a path goes in `paths`",
                         error);
    if (!slice_equal(parts->host, SLICE("*")))
        return parse_name(text, parts->host, arena, pattern, error);
    pattern->kind = HOST_PATTERN_ANY;
    return true;
}

bool host_pattern_parse(struct slice text, enum port_pattern unstated, struct arena *arena,
                        struct host_pattern *pattern, struct error *error) {
    *pattern = (struct host_pattern){.ports = unstated};
    struct parts parts;
    if (!check_habits(text, error))
        return false;
    if (!split(text, &parts))
        return malformed(text, "brackets go around an IPv6 address, as in [fd00::1]:443", error);
    if (!parse_host(text, &parts, arena, pattern, error))
        return false;
    if (!parts.has_port)
        return true;
    const char *problem = NULL;
    pattern->ports = slice_equal(parts.port, SLICE("*")) ? PORTS_ALL : PORTS_ONE;
    return pattern->ports == PORTS_ALL || port_parse(parts.port, &pattern->port, &problem) ||
           error_set(error, "\"%.*s\" is not a valid host: %s, or '*' for every port",
                     SLICE_FORMAT(text), problem);
}

static bool is_below(struct slice name, struct slice parent) {
    return name.length > parent.length && slice_ends_with(name, parent) &&
           name.data[name.length - parent.length - 1] == '.';
}

static bool has_name(const struct host_pattern *pattern, struct slice name) {
    return (pattern->kind == HOST_PATTERN_NAME && slice_equal(name, pattern->name)) ||
           (pattern->kind == HOST_PATTERN_BELOW && is_below(name, pattern->name));
}

static bool has_address(const struct host_pattern *pattern, const struct address *address) {
    return pattern->kind == HOST_PATTERN_RANGE && address_range_contains(&pattern->range, address);
}

bool host_pattern_has_port(const struct host_pattern *pattern, uint16_t port) {
    if (pattern->ports == PORTS_WEB)
        return port == HTTP_PORT || port == HTTPS_PORT;
    return pattern->ports == PORTS_ALL || port == pattern->port;
}

bool host_pattern_matches(const struct host_pattern *pattern,
                          const struct destination *destination) {
    const struct host *host = &destination->host;
    if (!host_pattern_has_port(pattern, destination->port))
        return false;
    if (pattern->kind == HOST_PATTERN_ANY)
        return true;
    return host->is_address ? has_address(pattern, &host->address)
                            : has_name(pattern, host_text(host));
}

uint32_t host_pattern_rank(const struct host_pattern *pattern) {
    static const uint32_t port_ranks[] = {[PORTS_ALL] = 1, [PORTS_WEB] = 2, [PORTS_ONE] = 3};
    uint32_t host_rank = 0;
    if (pattern->kind == HOST_PATTERN_NAME)
        host_rank = HOST_NAME_LIMIT + 1;
    else if (pattern->kind == HOST_PATTERN_BELOW)
        host_rank = (uint32_t)pattern->name.length;
    else if (pattern->kind == HOST_PATTERN_RANGE)
        host_rank = pattern->range.bits + 1U;
    return host_rank << 2 | port_ranks[pattern->ports];
}

static bool covers_ports(const struct host_pattern *outer, const struct host_pattern *inner) {
    if (inner->ports == PORTS_ONE)
        return host_pattern_has_port(outer, inner->port);
    return outer->ports == PORTS_ALL || outer->ports == inner->ports;
}

bool host_pattern_covers(const struct host_pattern *outer, const struct host_pattern *inner) {
    if (!covers_ports(outer, inner))
        return false;
    switch (inner->kind) {
    case HOST_PATTERN_NAME:
        return outer->kind == HOST_PATTERN_ANY || has_name(outer, inner->name);
    case HOST_PATTERN_BELOW:
        return outer->kind == HOST_PATTERN_ANY ||
               (outer->kind == HOST_PATTERN_BELOW &&
                (slice_equal(inner->name, outer->name) || is_below(inner->name, outer->name)));
    case HOST_PATTERN_RANGE:
        return outer->kind == HOST_PATTERN_ANY ||
               (has_address(outer, &inner->range.base) && outer->range.bits <= inner->range.bits);
    case HOST_PATTERN_ANY:
        break;
    }
    return outer->kind == HOST_PATTERN_ANY;
}
