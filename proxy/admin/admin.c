#include "admin/admin.h"

#include <errno.h>
#include <stdlib.h>

#include "admin/caller.h"
#include "admin/socket.h"
#include "base/file.h"

enum {
    ACCEPT_PAUSE_MS = 100
};

struct admin {
    struct admin_options options;
    int listener;
    struct event listening;
    struct job resume;
    struct timer pause;
    struct list callers;
};

static void resume_accepting(struct job *job) {
    struct admin *admin = OWNER_OF(job, struct admin, resume);
    if (event_add(&admin->listening, NULL) != 0)
        timer_start(&admin->pause, ACCEPT_PAUSE_MS);
}

static void on_connection(evutil_socket_t listener, short what, void *context) {
    (void)what;
    struct admin *admin = context;
    int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
        caller_start(&admin->options, &admin->callers, socket);
    } else if (errno != EAGAIN) {
        // Out of descriptors, most likely. Trying again at once would only spin.
        event_del(&admin->listening);
        timer_start(&admin->pause, ACCEPT_PAUSE_MS);
    }
}

struct admin *admin_open(const struct admin_options *options, struct error *error) {
    struct admin *admin = calloc(1, sizeof *admin);
    if (!admin) {
        error_no_memory(error);
        return NULL;
    }
    admin->listener = admin_socket_listen(options->settings->state_dir, error);
    if (admin->listener < 0) {
        free(admin);
        return NULL;
    }
    admin->options = *options;
    list_init(&admin->callers);
    event_assign(&admin->listening, loop_events(options->loop), admin->listener,
                 EV_READ | EV_PERSIST, on_connection, admin);
    job_init(&admin->resume, options->loop, resume_accepting);
    timer_init(&admin->pause, &admin->resume);
    job_wake(&admin->resume);
    return admin;
}

void admin_close(struct admin *admin) {
    caller_free_all(&admin->callers);
    timer_stop(&admin->pause);
    job_cancel(&admin->resume);
    event_del(&admin->listening);
    file_close(&admin->listener);
    admin_socket_remove(admin->options.settings->state_dir);
    free(admin);
}
