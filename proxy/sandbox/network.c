#include "sandbox/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <unistd.h>

#include <linux/rtnetlink.h>

#include "base/file.h"
#include "net/socket.h"
#include "sandbox/netlink.h"
#include "sandbox/obstacle.h"
#include "sandbox/ruleset.h"

enum {
    LOOPBACK_INDEX = 1 // in every namespace
};

struct family {
    uint8_t number, address_size;
    const char *loopback;
    // getaddrinfo(AI_ADDRCONFIG) passes over a family that has only its loopback address. These
    // are set aside as dummies (RFC 7600 and RFC 9780), so they hide no real host.
    const char *dummy;
};

static const struct family IPV4 = {AF_INET, sizeof(struct in_addr), "127.0.0.1", "192.0.0.8"};
static const struct family IPV6 = {AF_INET6, sizeof(struct in6_addr), "::1", "100:0:0:1::1"};

static struct nlmsghdr *begin_request(struct netlink_batch *batch, uint16_t type, uint16_t flags,
                                      const void *header, size_t size) {
    struct nlmsghdr *request = mnl_nlmsg_put_header(netlink_next(batch));
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | flags;
    memcpy(mnl_nlmsg_put_extra_header(request, size), header, size);
    return request;
}

static void put_address(struct nlmsghdr *request, uint16_t attribute, const struct family *family,
                        const char *text) {
    struct in6_addr address;
    inet_pton(family->number, text, &address);
    mnl_attr_put(request, attribute, family->address_size, &address);
}

static bool raise_loopback(int routing, struct error *error) {
    struct netlink_batch batch = {0};
    struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    begin_request(&batch, RTM_SETLINK, 0, &link, sizeof link);
    return netlink_submit(routing, &batch) ||
           obstacle_explain(error, "bring up the sandbox's loopback interface");
}

// The route's source is loopback, so that a program which asks for its own address gets one at
// which it can reach itself.
static bool route_everything(int routing, const struct family *family, struct error *error) {
    struct netlink_batch batch = {0};
    struct ifaddrmsg address = {.ifa_family = family->number,
                                .ifa_prefixlen = (uint8_t)(family->address_size * CHAR_BIT),
                                .ifa_flags = IFA_F_NODAD,
                                .ifa_index = LOOPBACK_INDEX};
    struct nlmsghdr *request =
        begin_request(&batch, RTM_NEWADDR, NLM_F_CREATE, &address, sizeof address);
    put_address(request, IFA_LOCAL, family, family->dummy);

    struct rtmsg route = {.rtm_family = family->number,
                          .rtm_table = RT_TABLE_MAIN,
                          .rtm_protocol = RTPROT_STATIC,
                          .rtm_scope = RT_SCOPE_HOST,
                          .rtm_type = RTN_LOCAL};
    request = begin_request(&batch, RTM_NEWROUTE, NLM_F_CREATE, &route, sizeof route);
    mnl_attr_put_u32(request, RTA_OIF, LOOPBACK_INDEX);
    put_address(request, RTA_PREFSRC, family, family->loopback);
    return netlink_submit(routing, &batch) ||
           error_set_errno(error, "cannot give the sandbox a route from %s", family->loopback);
}

// It may be missing from the kernel, or turned off for new namespaces.
static bool has_ipv6(void) {
    struct sockaddr_in6 loopback = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    SCOPED(file_close) int probe = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && bind(probe, (struct sockaddr *)&loopback, sizeof loopback) == 0;
}

// Without SO_REUSEADDR, with which the command could bind beside it.
static int bind_datagrams(const struct endpoint *endpoint, struct error *error) {
    struct sockaddr_storage address;
    socklen_t length = endpoint_to_socket(endpoint, &address);
    int made = socket(address.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0 || bind(made, (struct sockaddr *)&address, length) != 0) {
        error_set_errno(error, "cannot bind the sandbox's DNS socket");
        file_close(&made);
    }
    return made;
}

static bool add_socket(struct redirects *sockets, enum redirect_kind kind,
                       const struct family *family, struct error *error) {
    struct endpoint endpoint = {.port = kind == REDIRECT_TCP ? RULESET_TCP_PORT : RULESET_DNS_PORT};
    bool parsed = address_parse(slice_of(family->loopback), &endpoint.address);
    assert(parsed);
    bool stream = kind != REDIRECT_DNS_UDP;
    int made = stream ? socket_bind(&endpoint, error) : bind_datagrams(&endpoint, error);
    if (made < 0)
        return false;
    sockets->items[sockets->count++] = (struct redirect){.kind = kind, .socket = made};
    return !stream || socket_listen(made, error);
}

static bool add_family(int routing, const struct family *family, struct redirects *sockets,
                       struct error *error) {
    return route_everything(routing, family, error) &&
           add_socket(sockets, REDIRECT_TCP, family, error) &&
           add_socket(sockets, REDIRECT_DNS_UDP, family, error) &&
           add_socket(sockets, REDIRECT_DNS_TCP, family, error);
}

// Only root keeps CAP_NET_BIND_SERVICE, and any other user would miss port 80. A container's
// read-only /proc/sys costs only this convenience.
static bool open_low_ports(void) {
    SCOPED(file_close)
    int setting = open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);
    return setting >= 0 && write(setting, "0", 1) == 1;
}

bool network_make(struct redirects *sockets, struct error *error) {
    SCOPED(file_close) int routing = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (routing < 0)
        return obstacle_explain(error, "open a netlink socket");
    if (!raise_loopback(routing, error))
        return false;
    (void)open_low_ports();
    bool ipv6 = has_ipv6();
    return add_family(routing, &IPV4, sockets, error) &&
           (!ipv6 || add_family(routing, &IPV6, sockets, error)) && ruleset_install(ipv6, error);
}
