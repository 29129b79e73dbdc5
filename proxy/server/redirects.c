#include "server/redirects.h"

#include "base/log.h"
#include "net/socket.h"

enum {
    PORT_TRIES = 16 // to find one that is free for both TCP and UDP
};

_Static_assert(3 * LISTEN_ENDPOINTS_MOST <= REDIRECTS_MOST, "DNS takes two sockets, and TCP one");

static void keep(struct gateway *gateway, struct redirect redirect, struct endpoint endpoint) {
    gateway->redirect_endpoints[gateway->redirects.count] = endpoint;
    gateway->redirects.items[gateway->redirects.count++] = redirect;
}

static bool bind_transparent(struct gateway *gateway, struct endpoint endpoint,
                             struct error *error) {
    int socket = socket_bind(&endpoint, error);
    if (socket >= 0)
        keep(gateway, (struct redirect){REDIRECT_TCP, socket}, endpoint);
    return socket >= 0;
}

static bool bind_dns(struct gateway *gateway, struct endpoint wanted, struct error *error) {
    for (int tries = wanted.port ? 1 : PORT_TRIES; tries > 0; tries--) {
        struct endpoint endpoint = wanted;
        int stream = socket_bind(&endpoint, error);
        int datagram = stream < 0 ? -1 : socket_bind_udp(&endpoint, error);
        if (datagram >= 0) {
            keep(gateway, (struct redirect){REDIRECT_DNS_TCP, stream}, endpoint);
            keep(gateway, (struct redirect){REDIRECT_DNS_UDP, datagram}, endpoint);
            return true;
        }
        file_close(&stream);
    }
    return false;
}

bool server_bind_redirects(struct gateway *gateway, struct error *error) {
    const struct listen_settings *listen = &gateway->settings->listen;
    for (size_t i = 0; i < listen->transparent.count; i++)
        if (!bind_transparent(gateway, listen->transparent.items[i], error))
            return error_wrap(error, "listen.transparent");
    for (size_t i = 0; i < listen->dns.count; i++)
        if (!bind_dns(gateway, listen->dns.items[i], error))
            return error_wrap(error, "listen.dns");
    return true;
}

bool server_open_redirects(struct gateway *gateway, struct error *error) {
    for (size_t i = 0; i < gateway->redirects.count; i++) {
        const struct redirect *redirect = &gateway->redirects.items[i];
        char text[ENDPOINT_TEXT_SIZE];
        if (redirect->kind != REDIRECT_DNS_UDP && !socket_listen(redirect->socket, error))
            return error_wrap(error, "%s", endpoint_format(&gateway->redirect_endpoints[i], text));
    }
    return true;
}

void server_announce_redirects(const struct gateway *gateway) {
    for (size_t i = 0; i < gateway->redirects.count; i++) {
        enum redirect_kind kind = gateway->redirects.items[i].kind;
        char text[ENDPOINT_TEXT_SIZE];
        if (kind != REDIRECT_DNS_UDP)
            log_message("%s on %s", kind == REDIRECT_TCP ? "transparent" : "dns",
                        endpoint_format(&gateway->redirect_endpoints[i], text));
    }
}
