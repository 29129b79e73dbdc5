#include "sandbox/ruleset.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdio.h> // which libnftnl assumes

#include <libnftnl/common.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "base/slice.h"
#include "sandbox/netlink.h"

static const char TABLE[] = "tollhouse";

struct family {
    uint16_t number;
    uint32_t destination_offset;
    struct slice loopback; // what such an address begins with
};

static const struct family IPV4 = {NFPROTO_IPV4, offsetof(struct iphdr, daddr), SLICE_INIT("\x7f")};
static const struct family IPV6 = {NFPROTO_IPV6,
                                   offsetof(struct ip6_hdr, ip6_dst),
                                   {(const char *)&in6addr_loopback, sizeof in6addr_loopback}};

struct chain {
    const char *name, *type;
    int priority;
    uint32_t policy;
};

static const struct chain REDIRECT = {"redirect", "nat", -100, NF_ACCEPT};
static const struct chain REFUSE = {"refuse", "filter", 0, NF_DROP};

// After a failed allocation the rest is built in vain: check `failed` once, at the end.
struct builder {
    struct netlink_batch batch;
    const struct family *family;
    const struct chain *chain;
    struct nftnl_rule *rule;
    bool failed;
};

static struct nlmsghdr *begin_request(struct builder *builder, uint16_t type, uint16_t flags) {
    return nftnl_nlmsg_build_hdr(netlink_next(&builder->batch), type, builder->family->number,
                                 NLM_F_CREATE | flags, 0);
}

static void begin_table(struct builder *builder, const struct family *family) {
    builder->family = family;
    mnl_attr_put_strz(begin_request(builder, NFT_MSG_NEWTABLE, 0), NFTA_TABLE_NAME, TABLE);
}

static void begin_chain(struct builder *builder, const struct chain *chain) {
    builder->chain = chain;
    struct nlmsghdr *request = begin_request(builder, NFT_MSG_NEWCHAIN, 0);
    mnl_attr_put_strz(request, NFTA_CHAIN_TABLE, TABLE);
    mnl_attr_put_strz(request, NFTA_CHAIN_NAME, chain->name);
    mnl_attr_put_strz(request, NFTA_CHAIN_TYPE, chain->type);
    mnl_attr_put_u32(request, NFTA_CHAIN_POLICY, htonl(chain->policy));
    struct nlattr *hook = mnl_attr_nest_start(request, NFTA_CHAIN_HOOK);
    mnl_attr_put_u32(request, NFTA_HOOK_HOOKNUM, htonl(NF_INET_LOCAL_OUT));
    mnl_attr_put_u32(request, NFTA_HOOK_PRIORITY, htonl((uint32_t)chain->priority));
    mnl_attr_nest_end(request, hook);
}

// Adds to the rule that is being built, or begins one. May give NULL.
static struct nftnl_expr *add_expression(struct builder *builder, const char *name) {
    if (!builder->rule)
        builder->rule = nftnl_rule_alloc();
    struct nftnl_expr *expression = builder->rule ? nftnl_expr_alloc(name) : NULL;
    if (expression)
        nftnl_rule_add_expr(builder->rule, expression);
    else
        builder->failed = true;
    return expression;
}

static void set_number(struct nftnl_expr *expression, uint16_t attribute, uint32_t number) {
    if (expression)
        nftnl_expr_set_u32(expression, attribute, number);
}

static void set_bytes(struct nftnl_expr *expression, uint16_t attribute, struct slice bytes) {
    if (expression)
        nftnl_expr_set(expression, attribute, bytes.data, (uint32_t)bytes.length);
}

static void end_rule(struct builder *builder) {
    if (!builder->rule)
        return;
    struct nlmsghdr *request = begin_request(builder, NFT_MSG_NEWRULE, NLM_F_APPEND);
    mnl_attr_put_strz(request, NFTA_RULE_TABLE, TABLE);
    mnl_attr_put_strz(request, NFTA_RULE_CHAIN, builder->chain->name);
    nftnl_rule_nlmsg_build_payload(request, builder->rule);
    nftnl_rule_free(builder->rule);
    builder->rule = NULL;
}

static void compare(struct builder *builder, enum nft_cmp_ops how, struct slice value) {
    struct nftnl_expr *comparison = add_expression(builder, "cmp");
    set_number(comparison, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    set_number(comparison, NFTNL_EXPR_CMP_OP, how);
    set_bytes(comparison, NFTNL_EXPR_CMP_DATA, value);
}

static void match_field(struct builder *builder, enum nft_payload_bases header, uint32_t offset,
                        enum nft_cmp_ops how, struct slice value) {
    struct nftnl_expr *load = add_expression(builder, "payload");
    set_number(load, NFTNL_EXPR_PAYLOAD_BASE, header);
    set_number(load, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    set_number(load, NFTNL_EXPR_PAYLOAD_LEN, (uint32_t)value.length);
    set_number(load, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
    compare(builder, how, value);
}

static void match_loopback(struct builder *builder, enum nft_cmp_ops how) {
    match_field(builder, NFT_PAYLOAD_NETWORK_HEADER, builder->family->destination_offset, how,
                builder->family->loopback);
}

static void match_protocol(struct builder *builder, char protocol) {
    struct nftnl_expr *load = add_expression(builder, "meta");
    set_number(load, NFTNL_EXPR_META_KEY, NFT_META_L4PROTO);
    set_number(load, NFTNL_EXPR_META_DREG, NFT_REG_1);
    compare(builder, NFT_CMP_EQ, (struct slice){&protocol, 1});
}

// TCP has its ports where UDP has.
static void match_dns(struct builder *builder, char protocol, uint32_t port_offset) {
    uint16_t port = htons(RULESET_DNS_PORT);
    match_protocol(builder, protocol);
    match_field(builder, NFT_PAYLOAD_TRANSPORT_HEADER, port_offset, NFT_CMP_EQ,
                (struct slice){(const char *)&port, sizeof port});
}

static void then_redirect(struct builder *builder, uint16_t to) {
    uint16_t port = htons(to);
    struct nftnl_expr *load = add_expression(builder, "immediate");
    set_number(load, NFTNL_EXPR_IMM_DREG, NFT_REG_1);
    set_bytes(load, NFTNL_EXPR_IMM_DATA, (struct slice){(const char *)&port, sizeof port});
    set_number(add_expression(builder, "redir"), NFTNL_EXPR_REDIR_REG_PROTO_MIN, NFT_REG_1);
    end_rule(builder);
}

static void then_accept(struct builder *builder) {
    struct nftnl_expr *verdict = add_expression(builder, "immediate");
    set_number(verdict, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    set_number(verdict, NFTNL_EXPR_IMM_VERDICT, NF_ACCEPT);
    end_rule(builder);
}

static void add_table(struct builder *builder, const struct family *family) {
    begin_table(builder, family);

    begin_chain(builder, &REDIRECT);
    match_dns(builder, IPPROTO_UDP, offsetof(struct udphdr, dest));
    then_redirect(builder, RULESET_DNS_PORT);
    match_dns(builder, IPPROTO_TCP, offsetof(struct udphdr, dest));
    then_redirect(builder, RULESET_DNS_PORT);
    match_loopback(builder, NFT_CMP_NEQ);
    match_protocol(builder, IPPROTO_TCP);
    then_redirect(builder, RULESET_TCP_PORT);

    begin_chain(builder, &REFUSE);
    match_loopback(builder, NFT_CMP_EQ);
    then_accept(builder);
    // These two are the gateway's answers to a client that chose its own source address.
    match_protocol(builder, IPPROTO_TCP);
    then_accept(builder);
    match_dns(builder, IPPROTO_UDP, offsetof(struct udphdr, source));
    then_accept(builder);
}

bool ruleset_install(bool ipv6, struct error *error) {
    struct builder builder = {0};
    nftnl_batch_begin(netlink_next(&builder.batch), 0);
    add_table(&builder, &IPV4);
    if (ipv6)
        add_table(&builder, &IPV6);
    nftnl_batch_end(netlink_next(&builder.batch), 0);
    if (builder.failed)
        return error_no_memory(error);
    int netfilter = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    return (netfilter >= 0 && netlink_submit(netfilter, &builder.batch)) ||
           error_set(error,
                     "cannot redirect the sandbox's traffic: %s; the kernel needs nftables with "
                     "NAT: as root, run `modprobe -a nf_tables nft_chain_nat nft_redir`",
                     strerror(errno));
}
