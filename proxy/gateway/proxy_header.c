#include "gateway/proxy_header.h"

#include "base/octets.h"

static const struct slice signature = SLICE_INIT("\r\n\r\n\0\r\nQUIT\n");

// After the signature come version and command, family and transport, and the length of the rest.
enum {
    COMMAND_OFFSET = 12,
    FAMILY_OFFSET = 13,
    LENGTH_OFFSET = 14,
    FIXED_LENGTH = 16,
};

enum {
    COMMAND_LOCAL = 0x20,
    COMMAND_PROXY = 0x21,
    TCP_OVER_V4 = 0x11,
    TCP_OVER_V6 = 0x21,
    LAST_FAMILY = 3,
    LAST_TRANSPORT = 2,
};

static enum proxy_header_state refuse(struct proxy_header *header, const char *problem) {
    header->problem = problem;
    return PROXY_HEADER_MALFORMED;
}

// Two addresses and two ports, the source's first. The extensions behind them are passed over.
static enum proxy_header_state read_source(struct slice rest, size_t address_length,
                                           struct proxy_header *header) {
    if (rest.length < 2 * (address_length + OCTETS_OF_PORT))
        return refuse(header, "the PROXY protocol header is too short for its addresses");
    header->has_source = true;
    header->source = (struct endpoint){octets_to_address(slice_first(rest, address_length)),
                                       octets_pair_at(rest, 2 * address_length)};
    return PROXY_HEADER_COMPLETE;
}

enum proxy_header_state proxy_header_parse(struct slice received, struct proxy_header *header) {
    *header = (struct proxy_header){0};
    if (!slice_starts_with(signature, slice_first(received, signature.length)))
        return refuse(header, "a connection from listen.balancers must begin with a header of the "
                              "PROXY protocol, version 2");
    if (received.length < FIXED_LENGTH)
        return PROXY_HEADER_INCOMPLETE;
    uint8_t command = octets_at(received, COMMAND_OFFSET);
    if (command != COMMAND_LOCAL && command != COMMAND_PROXY)
        return refuse(header, "the PROXY protocol header has an unknown version or command");
    uint8_t family = command == COMMAND_PROXY ? octets_at(received, FAMILY_OFFSET) : 0;
    if (family >> 4 > LAST_FAMILY || (family & 0xf) > LAST_TRANSPORT)
        return refuse(header, "the PROXY protocol header has an unknown family or transport");
    header->length = (size_t)FIXED_LENGTH + octets_pair_at(received, LENGTH_OFFSET);
    if (received.length < header->length)
        return PROXY_HEADER_INCOMPLETE;
    if (family != TCP_OVER_V4 && family != TCP_OVER_V6)
        return PROXY_HEADER_COMPLETE;
    return read_source(slice_after(slice_first(received, header->length), FIXED_LENGTH),
                       family == TCP_OVER_V4 ? OCTETS_OF_V4 : OCTETS_OF_V6, header);
}
