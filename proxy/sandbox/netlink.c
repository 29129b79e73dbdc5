#include "sandbox/netlink.h"

#include <errno.h>
#include <string.h>

char *netlink_next(struct netlink_batch *batch) {
    struct nlmsghdr built;
    memcpy(&built, &batch->bytes[batch->last], sizeof built);
    batch->last += NLMSG_ALIGN(built.nlmsg_len);
    assert(batch->last + NETLINK_REQUEST_MOST <= sizeof batch->bytes);
    return &batch->bytes[batch->last];
}

// The kernel has done the work when send() returns, and answers only a request that failed.
bool netlink_submit(int socket, struct netlink_batch *batch) {
    netlink_next(batch);
    if (send(socket, batch->bytes, batch->last, 0) < 0)
        return false;
    struct {
        struct nlmsghdr header;
        struct nlmsgerr failure;
    } answer;
    if (recv(socket, &answer, sizeof answer, MSG_DONTWAIT) < 0)
        return errno == EAGAIN;
    errno = -answer.failure.error;
    return false;
}
