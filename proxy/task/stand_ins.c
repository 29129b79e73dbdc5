#include "task/stand_ins.h"

#include <xxhash.h>

const struct address_range *stand_in_range(struct address_ranges ranges, enum family family) {
    for (size_t i = 0; i < ranges.count; i++)
        if (family_of(&ranges.items[i].base) == family)
            return &ranges.items[i];
    return NULL;
}

// The range's prefix, and after it the bits of `filling`.
static struct address fill(const struct address_range *range, const struct address *filling) {
    struct address prefix = address_range_around(filling, range->bits).base;
    struct address address = range->base;
    for (size_t i = 0; i < sizeof address.bytes; i++)
        address.bytes[i] |= filling->bytes[i] ^ prefix.bytes[i];
    return address;
}

struct address stand_in_shared(const struct address_range *range) {
    return fill(range, &(struct address){.bytes = {[15] = 1}});
}

bool stand_in_derive(const struct address_range *range, struct slice name, unsigned choice,
                     struct address *address) {
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_withSeed(name.data, name.length, choice));
    struct address filling, ones;
    memcpy(filling.bytes, digest.digest, sizeof filling.bytes);
    memset(ones.bytes, UINT8_MAX, sizeof ones.bytes);
    *address = fill(range, &filling);
    // Where the range is a subnet, its first and last addresses are no host's.
    struct address shared = stand_in_shared(range), last = fill(range, &ones);
    return !address_equal(address, &range->base) && !address_equal(address, &last) &&
           !address_equal(address, &shared);
}
