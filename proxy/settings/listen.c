// `listen`.
#include "settings/sections.h"

static bool read_endpoint(struct reader *reader, const struct node *node, void *target) {
    return expect_text(reader, node, "an address and a port, such as 127.0.0.1:3128") &&
           (endpoint_parse(node->text, target) ||
            refuse_value(reader, node,
                         "write an IP address and a port, such as 127.0.0.1:3128, 0.0.0.0:3128 or "
                         "\"[::1]:3128\""));
}

static bool read_advertise(struct reader *reader, const struct node *node, void *target) {
    struct destination destination;
    const char *problem = NULL;
    if (!expect_text(reader, node, "a host and a port, such as gateway.internal:3128"))
        return false;
    if (!destination_parse(node->text, 0, &destination, &problem))
        return READ_FAIL(reader, node,
                         "advertise: %s; write a host and a port, such as gateway.internal:3128",
                         problem);
    if (destination.host.is_address && address_is_unspecified(&destination.host.address))
        return refuse_value(reader, node,
                            "no sandbox can connect to that; write an address or a name at which "
                            "they reach this machine");
    char text[DESTINATION_TEXT_SIZE];
    const char **advertise = target;
    *advertise = reader_copy(reader, slice_of(destination_format(&destination, text)));
    return *advertise != NULL;
}

static bool read_certificate(struct reader *reader, const struct node *node, void *target) {
    return read_named_file(reader, node, node->text, "listen.tls.cert", target);
}

static bool read_key(struct reader *reader, const struct node *node, void *target) {
    return read_named_file(reader, node, node->text, "listen.tls.key", target);
}

static bool read_tls(struct reader *reader, const struct node *node, void *target) {
    static const struct key keys[] = {
        {"cert", read_certificate, offsetof(struct listen_tls, certificate), EMPTY_IS_ABSENT},
        {"key", read_key, offsetof(struct listen_tls, key), EMPTY_IS_ABSENT},
        {"required", read_flag, offsetof(struct listen_tls, required), EMPTY_IS_READ},
        {0},
    };
    const struct listen_tls *tls = target;
    return read_keys(reader, node, keys, target) &&
           (!tls->certificate.path == !tls->key.path ||
            READ_FAIL(reader, node,
                      "tls: give both \"cert\" and \"key\", or neither for a certificate from the "
                      "gateway's CA"));
}

static bool read_balancers(struct reader *reader, const struct node *node, void *target) {
    return node_item_count(node) == 0 || read_ranges(reader, node, target);
}

bool read_listen(struct reader *reader, const struct node *node, void *target) {
    static const struct key keys[] = {
        {"proxy", read_endpoint, offsetof(struct settings, listen.proxy), EMPTY_IS_ABSENT},
        {"advertise", read_advertise, offsetof(struct settings, listen.advertise), EMPTY_IS_ABSENT},
        {"balancers", read_balancers, offsetof(struct settings, listen.balancers), EMPTY_IS_ABSENT},
        {"tls", read_tls, offsetof(struct settings, listen.tls), EMPTY_IS_ABSENT},
        {"http2", read_flag, offsetof(struct settings, listen.http2), EMPTY_IS_ABSENT},
        {.name = "transparent"},
        {.name = "dns"},
        {.name = "admin"},
        {0},
    };
    return read_keys(reader, node, keys, target);
}
