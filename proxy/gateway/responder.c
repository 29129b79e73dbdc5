#include "gateway/responder.h"

#include <netinet/in.h>
#include <stdalign.h>
#include <stdlib.h>

#include "gateway/responder_drops.h"

enum {
    DATAGRAMS_PER_TURN = 64,
    RECEIVE_BUFFER_BYTES = 4 * 1024 * 1024, // for bursts; the system may grant less
};

struct responder {
    struct worker *worker;
    struct task *task;
    struct event *readable;
    struct drops drops;
};

// A query, with the two addresses that its reply goes between.
struct datagram {
    struct msghdr header;
    struct iovec payload;
    struct sockaddr_storage peer;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    char bytes[DNS_DATAGRAM_LIMIT];
};

// A longer datagram is cut, and so is read as a malformed query.
static bool receive(int socket, struct datagram *datagram, struct slice *message) {
    datagram->payload = (struct iovec){datagram->bytes, sizeof datagram->bytes};
    datagram->header = (struct msghdr){.msg_name = &datagram->peer,
                                       .msg_namelen = sizeof datagram->peer,
                                       .msg_iov = &datagram->payload,
                                       .msg_iovlen = 1,
                                       .msg_control = datagram->control,
                                       .msg_controllen = sizeof datagram->control};
    ssize_t length = recvmsg(socket, &datagram->header, 0);
    *message = (struct slice){datagram->bytes, length < 0 ? 0 : (size_t)length};
    return length >= 0;
}

// From any other address than the query's destination, a reply would not be translated back by the
// redirection. The way out is left to the routes, except on a link, where addresses repeat.
static void choose_source(struct cmsghdr *control) {
    if (control->cmsg_level == IPPROTO_IP) {
        struct in_pktinfo *info = (void *)CMSG_DATA(control);
        *info = (struct in_pktinfo){.ipi_spec_dst = info->ipi_addr};
    } else {
        struct in6_pktinfo *info = (void *)CMSG_DATA(control);
        if (!IN6_IS_ADDR_LINKLOCAL(&info->ipi6_addr))
            info->ipi6_ifindex = 0;
    }
}

// One that cannot go now is lost, as any datagram may be, and the client asks again.
static void send_reply(int socket, struct datagram *datagram, struct dns_reply *reply) {
    struct cmsghdr *control = CMSG_FIRSTHDR(&datagram->header);
    if (control)
        choose_source(control);
    struct msghdr header = datagram->header;
    header.msg_iov = &(struct iovec){reply->bytes, reply->length};
    (void)sendmsg(socket, &header, 0);
}

static void serve(struct responder *responder, int socket, struct datagram *datagram,
                  struct slice message) {
    struct worker *worker = responder->worker;
    struct endpoint peer;
    if (!endpoint_from_socket((struct sockaddr *)&datagram->peer, &peer))
        return;
    struct asker asker = {.worker = worker, .endpoint = &peer, .uses_udp = true};
    asker.task = responder->task ? task_hold(responder->task)
                                 : registry_find_by_source(worker->registry, &peer.address);
    struct dns_reply reply;
    if (audit_health(worker->audit) == AUDIT_FULL)
        drops_add(&responder->drops, &asker, REASON_AUDIT_UNAVAILABLE);
    else if (!responder_take_turn(&asker))
        drops_add(&responder->drops, &asker, REASON_RATE_LIMITED);
    else if (responder_answer(&asker, message, &reply))
        send_reply(socket, datagram, &reply);
    task_release(asker.task);
}

static void on_readable(evutil_socket_t socket, short what, void *responder) {
    (void)what;
    struct datagram datagram;
    struct slice message;
    for (int i = 0; i < DATAGRAMS_PER_TURN && receive(socket, &datagram, &message); i++)
        serve(responder, socket, &datagram, message);
}

// An IPv6 socket tells the destination of IPv4 datagrams too, and an IPv4 one refuses its option.
static void set_options(int socket) {
    const int on = 1, bytes = RECEIVE_BUFFER_BYTES;
    if (setsockopt(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof on) != 0)
        setsockopt(socket, IPPROTO_IP, IP_PKTINFO, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
}

struct responder *responder_new(struct worker *worker, int socket, struct task *task) {
    struct responder *responder = malloc(sizeof *responder);
    if (!responder)
        return NULL;
    set_options(socket);
    *responder = (struct responder){.worker = worker, .task = task ? task_hold(task) : NULL};
    drops_init(&responder->drops, worker);
    responder->readable =
        event_new(loop_events(worker->loop), socket, EV_READ | EV_PERSIST, on_readable, responder);
    if (responder->readable && event_add(responder->readable, NULL) == 0)
        return responder;
    responder_free(responder);
    return NULL;
}

void responder_free(struct responder *responder) {
    if (!responder)
        return;
    if (responder->readable)
        event_free(responder->readable);
    drops_free(&responder->drops);
    task_release(responder->task);
    free(responder);
}
