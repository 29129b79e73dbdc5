// Numbers and addresses as binary protocols write them, with the most significant byte first.
// The caller has checked that the bytes are there.
#pragma once

#include "base/address.h"

enum {
    OCTETS_OF_V4 = 4,
    OCTETS_OF_V6 = 16,
    OCTETS_OF_PORT = 2,
};

static inline uint8_t octets_at(struct slice bytes, size_t offset) {
    assert(offset < bytes.length);
    return (uint8_t)bytes.data[offset];
}

static inline uint16_t octets_pair_at(struct slice bytes, size_t offset) {
    return (uint16_t)(octets_at(bytes, offset) << 8 | octets_at(bytes, offset + 1));
}

// `bytes` is all of an IPv4 or IPv6 address.
static inline struct address octets_to_address(struct slice bytes) {
    assert(bytes.length == OCTETS_OF_V4 || bytes.length == OCTETS_OF_V6);
    struct address address = {.bytes = {[10] = 0xff, [11] = 0xff}};
    memcpy(&address.bytes[OCTETS_OF_V6 - bytes.length], bytes.data, bytes.length);
    return address;
}
