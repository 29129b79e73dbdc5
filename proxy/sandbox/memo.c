#include "sandbox/memo.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct heading {
    enum memo_kind kind;
    int value;
};

union enclosures {
    struct cmsghdr alignment;
    char room[CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

bool memo_connect(int *outer, int *inner, struct error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set_errno(error, "cannot make a pair of sockets");
    *outer = ends[0];
    *inner = ends[1];
    return setsockopt(*outer, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 ||
           error_set_errno(error, "cannot set SO_PASSCRED");
}

static bool transmit(int line, struct heading heading, struct slice text, int descriptor) {
    union {
        const char *given;
        void *taken; // an iovec is not const, even for sending
    } data = {text.data};
    struct iovec parts[] = {{&heading, sizeof heading}, {data.taken, text.length}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    union enclosures enclosures = {.room = {0}};
    if (descriptor >= 0) {
        message.msg_control = &enclosures;
        message.msg_controllen = CMSG_SPACE(sizeof descriptor);
        enclosures.alignment = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof descriptor),
                                                .cmsg_level = SOL_SOCKET,
                                                .cmsg_type = SCM_RIGHTS};
        memcpy(&enclosures.room[CMSG_LEN(0)], &descriptor, sizeof descriptor);
    }
    return TEMP_FAILURE_RETRY(sendmsg(line, &message, MSG_NOSIGNAL)) >= 0;
}

bool memo_send(int line, enum memo_kind kind, int value) {
    return memo_send_descriptor(line, kind, value, -1);
}

bool memo_send_descriptor(int line, enum memo_kind kind, int value, int descriptor) {
    return transmit(line, (struct heading){kind, value}, SLICE(""), descriptor);
}

bool memo_send_text(int line, enum memo_kind kind, struct slice text) {
    for (; text.length; text = slice_after(text, MEMO_TEXT_MOST))
        if (!transmit(line, (struct heading){kind, 0}, slice_first(text, MEMO_TEXT_MOST), -1))
            return false;
    return true;
}

void memo_fail(int line, const struct error *error) {
    memo_send_text(line, MEMO_FAILED, slice_of(error->message));
    _exit(EXIT_FAILURE);
}

static void take_enclosures(struct msghdr *message, struct memo *memo) {
    memo->descriptor = -1;
    memo->sender = 0;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item)) {
        if (item->cmsg_type == SCM_RIGHTS) {
            memcpy(&memo->descriptor, CMSG_DATA(item), sizeof memo->descriptor);
        } else if (item->cmsg_type == SCM_CREDENTIALS) {
            struct ucred credentials;
            memcpy(&credentials, CMSG_DATA(item), sizeof credentials);
            memo->sender = credentials.pid;
        }
    }
}

bool memo_receive(int line, struct memo *memo) {
    struct heading heading;
    union enclosures enclosures;
    struct iovec parts[] = {{&heading, sizeof heading}, {memo->text, sizeof memo->text}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = COUNT_OF(parts),
                             .msg_control = &enclosures,
                             .msg_controllen = sizeof enclosures};
    ssize_t length;
    // A side that left memos unread causes one ECONNRESET, ahead of its own last words.
    do
        length = recvmsg(line, &message, MSG_CMSG_CLOEXEC);
    while (length < 0 && (errno == EINTR || errno == ECONNRESET));
    if (length < (ssize_t)sizeof heading)
        return false;
    memo->kind = heading.kind;
    memo->value = heading.value;
    memo->length = (size_t)length - sizeof heading;
    take_enclosures(&message, memo);
    return true;
}
