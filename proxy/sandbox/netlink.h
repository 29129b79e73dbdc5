// Requests to the kernel's network configuration, sent together.
#pragma once

#include <libmnl/libmnl.h>

#include "base/language.h"

enum {
    NETLINK_BATCH_SIZE = 16 * 1024,
    NETLINK_REQUEST_MOST = 1024
};

// All zeroes is empty.
struct netlink_batch {
    _Alignas(struct nlmsghdr) char bytes[NETLINK_BATCH_SIZE];
    size_t last; // where the request that is being built begins
};

// Zeroed room for one more request, which is to be built before the next call.
char *netlink_next(struct netlink_batch *batch);

// Sends the batch on a netlink socket. False, with errno, if any request failed.
MUST_USE bool netlink_submit(int socket, struct netlink_batch *batch);
