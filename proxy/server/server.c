// The first thread starts everything, and then is the one that may wait for the disk: it serves
// the admin API and ends expired tasks. Traffic is the workers'.
#include "server/server.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "admin/admin.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "gateway/worker.h"
#include "net/socket.h"
#include "server/process.h"
#include "tls/pem.h"

enum {
    EXPIRY_CHECK_MS = 200
};

struct worker_thread {
    struct worker *worker;
    pthread_t thread;
    bool is_running;
};

struct server {
    struct settings *settings;
    int signals, lock;
    struct authority *authority;
    struct identity *identity;
    struct gateway gateway;
    struct audit_lane *events;
    struct loop *loop;
    struct event *signal_event;
    struct job expiry;
    struct timer expiry_timer;
    struct admin *admin;
    struct worker_thread *threads;
    char ca_file[PATH_MAX], ca_bundle[PATH_MAX];
};

static bool prepare_process(struct server *server, struct error *error) {
    if (!process_prepare(error))
        return false;
    server->signals = process_take_signals(error);
    return server->signals >= 0;
}

static bool load_secrets(struct server *server, struct error *error) {
    return settings_load_secrets(server->settings, error);
}

static bool load_identity(struct server *server, struct error *error) {
    const struct listen_tls *tls = &server->settings->listen.tls;
    if (!tls->key.path)
        return true;
    server->gateway.identity = server->identity =
        identity_open(&tls->certificate, &tls->key, error);
    return server->identity != NULL;
}

static bool lock_state(struct server *server, struct error *error) {
    server->lock = process_lock_state(server->settings->state_dir, error);
    return server->lock >= 0;
}

// Read apart from the system's roots, whose faults are not the configuration's.
static bool check_extra_roots(struct server *server, struct error *error) {
    const struct named_file *file = &server->settings->upstream.ca_file;
    if (!file->path)
        return true;
    SCOPED(certificate_list_free)
    certificate_list *roots = pem_read_certificates(file->path, error);
    return roots || file_blame(file, error);
}

static bool load_certificates(struct server *server, struct error *error) {
    const struct settings *settings = server->settings;
    server->gateway.roots = tls_load_roots(settings->upstream.ca_file.path, error);
    if (!server->gateway.roots)
        return false;
    server->gateway.authority = server->authority =
        settings->ca_key.path ? authority_open(&settings->ca_certificate, &settings->ca_key,
                                               settings->state_dir, error)
                              : authority_open(NULL, NULL, settings->state_dir, error);
    return server->authority != NULL;
}

static bool export_certificates(struct server *server, struct error *error) {
    const struct settings *settings = server->settings;
    return file_join(server->ca_file, settings->state_dir, "ca.pem", error) &&
           file_join(server->ca_bundle, settings->state_dir, "ca-bundle.pem", error) &&
           authority_export(server->authority, &settings->upstream.ca_file, server->ca_file,
                            server->ca_bundle, error);
}

static struct destination find_advertised(const struct gateway *gateway) {
    const char *advertise = gateway->settings->listen.advertise, *problem = NULL;
    struct destination advertised = {.port = gateway->endpoint.port};
    if (advertise || address_is_unspecified(&gateway->endpoint.address)) {
        bool parsed = destination_parse(slice_of(advertise ? advertise : "127.0.0.1"),
                                        advertised.port, &advertised, &problem);
        assert(parsed);
    } else {
        host_from_address(&gateway->endpoint.address, &advertised.host);
    }
    return advertised;
}

// Bound now, to learn its port. It takes no connection until the last step.
static bool bind_proxy(struct server *server, struct error *error) {
    struct gateway *gateway = &server->gateway;
    gateway->endpoint = server->settings->listen.proxy;
    gateway->listener = socket_bind(&gateway->endpoint, error);
    if (gateway->listener < 0)
        return false;
    gateway->advertised = find_advertised(gateway);
    if (gateway->identity && !identity_names(gateway->identity, &gateway->advertised.host))
        log_message("listen.tls.cert is not for %s, which sandboxes are told to reach: set "
                    "listen.advertise to a name that it is for",
                    gateway->advertised.host.text);
    return true;
}

static bool open_audit(struct server *server, struct error *error) {
    const struct settings *settings = server->settings;
    char directory[PATH_MAX];
    if (!file_join(directory, settings->state_dir, "audit", error))
        return false;
    server->gateway.audit = audit_writer_open(directory, settings->hash, settings->copy, error);
    if (!server->gateway.audit)
        return false;
    server->events = audit_lane_new(server->gateway.audit);
    return server->events || error_no_memory(error);
}

static bool open_registry(struct server *server, struct error *error) {
    const struct settings *settings = server->settings;
    struct registry_options options = {.state_dir = settings->state_dir,
                                       .store_key = settings->store_key,
                                       .audit = server->events,
                                       .config_hash = settings->hash};
    server->gateway.registry = registry_open(&options, error);
    return server->gateway.registry != NULL;
}

static void on_signal(evutil_socket_t signals, short what, void *context) {
    (void)what;
    struct server *server = context;
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) != sizeof received)
        return;
    if (received.ssi_signo == SIGHUP)
        log_message("SIGHUP changes nothing: restart the gateway to apply a new configuration");
    else
        loop_stop(server->loop);
}

static void expire_tasks(struct job *job) {
    struct server *server = OWNER_OF(job, struct server, expiry);
    registry_expire(server->gateway.registry, clock_now_ms());
    timer_start(&server->expiry_timer, EXPIRY_CHECK_MS);
}

static bool make_loop(struct server *server, struct error *error) {
    server->loop = loop_new(error);
    if (!server->loop)
        return false;
    job_init(&server->expiry, server->loop, expire_tasks);
    timer_init(&server->expiry_timer, &server->expiry);
    job_wake(&server->expiry);
    server->signal_event = event_new(loop_events(server->loop), server->signals,
                                     EV_READ | EV_PERSIST, on_signal, server);
    return (server->signal_event && event_add(server->signal_event, NULL) == 0) ||
           error_no_memory(error);
}

static bool make_workers(struct server *server, struct error *error) {
    server->threads = calloc(server->settings->workers, sizeof *server->threads);
    if (!server->threads)
        return error_no_memory(error);
    for (unsigned i = 0; i < server->settings->workers; i++) {
        server->threads[i].worker = worker_new(&server->gateway, error);
        if (!server->threads[i].worker)
            return false;
    }
    return true;
}

static bool open_admin(struct server *server, struct error *error) {
    struct admin_options options = {
        .loop = server->loop,
        .settings = server->settings,
        .registry = server->gateway.registry,
        .proxy = &server->gateway.advertised,
        .ca_file = server->ca_file,
        .ca_bundle = server->ca_bundle,
    };
    server->admin = admin_open(&options, error);
    return server->admin != NULL;
}

static void *work(void *worker) {
    pthread_setname_np(pthread_self(), "tollhouse-work");
    worker_run(worker);
    return NULL;
}

static bool open_proxy(struct server *server, struct error *error) {
    if (!socket_listen(server->gateway.listener, error))
        return false;
    for (unsigned i = 0; i < server->settings->workers; i++) {
        struct worker_thread *thread = &server->threads[i];
        int code = pthread_create(&thread->thread, NULL, work, thread->worker);
        if (code != 0)
            return error_set(error, "cannot start a worker: %s", strerror(code));
        thread->is_running = true;
    }
    return true;
}

// Start-up, in order, with what each step's failure counts as unless it blames a named file.
static const struct {
    bool (*run)(struct server *server, struct error *error);
    enum server_end failure;
} steps[] = {
    {prepare_process, SERVER_FAILED},
    {load_secrets, SERVER_MISCONFIGURED},
    {load_identity, SERVER_MISCONFIGURED},
    {lock_state, SERVER_FAILED},
    {check_extra_roots, SERVER_MISCONFIGURED},
    {load_certificates, SERVER_FAILED},
    {export_certificates, SERVER_FAILED},
    {bind_proxy, SERVER_FAILED},
    {open_audit, SERVER_FAILED},
    {open_registry, SERVER_FAILED},
    {make_loop, SERVER_FAILED},
    {make_workers, SERVER_FAILED},
    {open_admin, SERVER_FAILED},
    {open_proxy, SERVER_FAILED},
};

static void stop_workers(struct server *server) {
    unsigned count = server->threads ? server->settings->workers : 0;
    for (unsigned i = 0; i < count; i++)
        if (server->threads[i].is_running)
            worker_stop(server->threads[i].worker);
    for (unsigned i = 0; i < count; i++) {
        if (server->threads[i].is_running)
            pthread_join(server->threads[i].thread, NULL);
        if (server->threads[i].worker)
            worker_free(server->threads[i].worker);
    }
    free(server->threads);
}

// Undoes as much of the start-up as was done. False if records were lost.
static bool shut_down(struct server *server, struct error *error) {
    stop_workers(server);
    file_close(&server->gateway.listener);
    if (server->admin)
        admin_close(server->admin);
    if (server->signal_event)
        event_free(server->signal_event);
    timer_stop(&server->expiry_timer);
    loop_free(server->loop);
    if (server->gateway.registry)
        registry_close(server->gateway.registry);
    bool recorded = !server->gateway.audit || audit_writer_close(server->gateway.audit, error);
    if (server->authority)
        authority_free(server->authority);
    identity_free(server->identity);
    X509_STORE_free(server->gateway.roots);
    file_close(&server->lock);
    file_close(&server->signals);
    return recorded;
}

static bool blames_named_file(const struct settings *settings, const struct error *error) {
    return file_is_blamed(&settings->ca_certificate, error) ||
           file_is_blamed(&settings->ca_key, error) ||
           file_is_blamed(&settings->store_key, error) ||
           file_is_blamed(&settings->upstream.ca_file, error);
}

static void announce(const struct server *server) {
    const struct settings *settings = server->settings;
    char endpoint[ENDPOINT_TEXT_SIZE];
    log_message("configuration: %s",
                settings->file ? settings->file : "none was found, so nothing is allowed");
    log_message("state directory: %s", settings->state_dir);
    log_message("ready: proxy on %s", endpoint_format(&server->gateway.endpoint, endpoint));
}

enum server_end server_run(struct settings *settings, struct error *error) {
    struct server server = {.settings = settings,
                            .signals = -1,
                            .lock = -1,
                            .gateway = {.settings = settings, .listener = -1}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (!steps[i].run(&server, error)) {
            struct error second;
            if (!shut_down(&server, &second))
                log_message("%s", second.message);
            return blames_named_file(settings, error) ? SERVER_MISCONFIGURED : steps[i].failure;
        }
    }
    announce(&server);
    loop_run(server.loop);
    return shut_down(&server, error) ? SERVER_STOPPED : SERVER_FAILED;
}
