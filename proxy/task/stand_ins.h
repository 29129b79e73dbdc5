// The addresses that a name may be given. They depend on the name and the range alone, so every
// task, gateway and version agrees on them.
#pragma once

#include "base/address.h"

enum family {
    FAMILY_V4,
    FAMILY_V6,
    FAMILY_COUNT,
};

static inline enum family family_of(const struct address *address) {
    return address_is_v4(address) ? FAMILY_V4 : FAMILY_V6;
}

// NULL if the family has none.
const struct address_range *stand_in_range(struct address_ranges ranges, enum family family);

// A name's first choice, or a later one for when the earlier are taken. False if that choice is an
// address that no name is given.
MUST_USE bool stand_in_derive(const struct address_range *range, struct slice name, unsigned choice,
                              struct address *address);

// The address that stands for no name in particular.
struct address stand_in_shared(const struct address_range *range);
