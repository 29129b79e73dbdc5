// Loads what the gateway is trusted with, and what it trusts.
#include "server/state.h"
#include "tls/pem.h"

bool server_load_secrets(struct server *server, struct error *error) {
    return settings_load_secrets(server->settings, error);
}

// A key that one command does not use need not be at hand.
bool server_load_policy_secrets(void *context, const struct policy *policy, struct error *error) {
    struct settings *settings = ((struct server *)context)->settings;
    for (size_t i = 0; i < settings->secret_count; i++) {
        struct secret *secret = &settings->secrets[i];
        bool is_used = false;
        for (size_t k = 0; k < policy->secret_count; k++)
            is_used |= policy->secrets[k] == secret;
        if (is_used && !secret_load(secret, error))
            return error_wrap(error, "%s: secret \"%s\"", secret->source_place, secret->name);
    }
    return true;
}

bool server_load_parent_login(struct server *server, struct error *error) {
    struct parent *parent = server->settings->upstream.proxy;
    return !parent || parent_login_load(&parent->login, error) ||
           error_wrap(error, "%s: the parent proxy's login", parent->login.source.source_place);
}

bool server_load_identity(struct server *server, struct error *error) {
    const struct listen_tls *tls = &server->settings->listen.tls;
    if (!tls->key.path)
        return true;
    server->gateway.identity = server->identity =
        identity_open(&tls->certificate, &tls->key, error);
    return server->identity != NULL;
}

// Read apart from the system's roots, whose faults are not the configuration's.
bool server_check_extra_roots(struct server *server, struct error *error) {
    const struct named_file *file = &server->settings->upstream.ca_file;
    if (!file->path)
        return true;
    SCOPED(certificate_list_free)
    certificate_list *roots = pem_read_certificates(file->path, error);
    return roots || file_blame(file, error);
}

bool server_load_certificates(struct server *server, struct error *error) {
    const struct settings *settings = server->settings;
    server->gateway.roots = roots_open(settings->upstream.ca_file.path, error);
    if (!server->gateway.roots)
        return false;
    server->gateway.authority = server->authority =
        settings->ca_key.path ? authority_open(&settings->ca_certificate, &settings->ca_key,
                                               settings->state_dir, error)
                              : authority_open(NULL, NULL, settings->state_dir, error);
    return server->authority != NULL;
}

bool server_export_certificates(struct server *server, struct error *error) {
    const struct settings *settings = server->settings;
    return file_join(server->ca_file, settings->state_dir, "ca.pem", error) &&
           file_join(server->ca_bundle, settings->state_dir, "ca-bundle.pem", error) &&
           authority_export(server->authority, &settings->upstream.ca_file, server->ca_file,
                            server->ca_bundle, error);
}

bool server_parse_roots(struct server *server, struct error *error) {
    return roots_parse_all(server->gateway.roots, error);
}

static void parse_a_root(struct job *job) {
    struct server *server = OWNER_OF(job, struct server, parsing);
    if (roots_parse_one(server->gateway.roots))
        timer_start(&server->parsing_timer, 0);
}

// Between the loop's other work, and not while the command is still being started.
bool server_parse_roots_later(struct server *server, struct error *error) {
    enum {
        DELAY_MS = 30
    };
    (void)error;
    job_init(&server->parsing, server->loop, parse_a_root);
    timer_init(&server->parsing_timer, &server->parsing);
    timer_start(&server->parsing_timer, DELAY_MS);
    return true;
}
