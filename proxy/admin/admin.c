#include "admin/admin.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <stdlib.h>

#include "admin/socket.h"
#include "admin/tasks.h"
#include "base/clock.h"
#include "base/file.h"

enum {
    HEAD_MOST = 16 * 1024,
    BODY_MOST = 64 * 1024,
    SILENCE_MOST_SECONDS = 60,
    ACCEPT_PAUSE_US = 100 * 1000,
};

struct admin {
    struct admin_options options;
    struct evhttp *http;
};

static const struct route {
    enum evhttp_cmd_type method;
    const char *method_name;
    const char *path; // {task} stands for a task's ID
    const char *parameters;
    void (*answer)(struct call *call);
} routes[] = {
    {EVHTTP_REQ_POST, "POST", "/v1/tasks", "", tasks_create},
    {EVHTTP_REQ_GET, "GET", "/v1/tasks", "tenant label", tasks_list},
    {EVHTTP_REQ_DELETE, "DELETE", "/v1/tasks", "tenant label all", tasks_end_many},
    {EVHTTP_REQ_GET, "GET", "/v1/tasks/{task}", "", tasks_show},
    {EVHTTP_REQ_DELETE, "DELETE", "/v1/tasks/{task}", "", tasks_end},
    {EVHTTP_REQ_GET, "GET", "/v1/tasks/{task}/env", "ca_bundle", tasks_env},
};

// The path is taken as it was sent: "." and ".." are IDs like any other, and a final slash counts.
static bool path_matches(struct slice pattern, struct slice path, struct slice *id) {
    *id = SLICE("");
    for (bool more = true; more;) {
        struct slice wanted, segment;
        more = slice_split(pattern, '/', &wanted, &pattern);
        if (slice_split(path, '/', &segment, &path) != more)
            return false;
        if (slice_equal(wanted, SLICE("{task}")) && segment.length)
            *id = segment;
        else if (!slice_equal(wanted, segment))
            return false;
    }
    return true;
}

static bool identify_caller(struct call *call, struct error *error) {
    struct evhttp_connection *connection = evhttp_request_get_connection(call->request);
    int socket = bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return error_set_errno(error, "cannot tell who is asking");
    call->by = slice_of(arena_format(&call->arena, "uid:%u", peer.uid));
    return call->by.length || error_no_memory(error);
}

// A filter that was put in a body by mistake must not be passed over.
static bool check_body(const struct call *call, const struct route *route, struct error *error) {
    return route->method == EVHTTP_REQ_POST ||
           evbuffer_get_length(evhttp_request_get_input_buffer(call->request)) == 0 ||
           error_set(error, "%s takes no body", route->method_name);
}

static void follow_route(struct call *call, const struct route *route, struct slice id) {
    struct error error;
    struct registry *registry = call->admin->registry;
    // From here on, a task that has not ended is live at the call's time.
    registry_expire(registry, call->now_ms);
    if (!identify_caller(call, &error)) {
        call_refuse(call, PROBLEM_NO_MEMORY, &error);
    } else if (!call_read_query(call, route->parameters, &error) ||
               !check_body(call, route, &error) || !call_decode(call, id, &id, &error)) {
        call_refuse(call, PROBLEM_BAD_REQUEST, &error);
    } else if (id.length && !registry_find(registry, id, &call->task, &error)) {
        call_refuse(call, PROBLEM_NO_STORE, &error);
    } else if (id.length && !call->task) {
        error_set(&error, "there is no task \"%.200s\"", id.data);
        call_refuse(call, PROBLEM_NOT_FOUND, &error);
    } else {
        route->answer(call);
    }
}

static void dispatch(struct call *call) {
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(call->request);
    struct slice path = slice_of(uri ? evhttp_uri_get_path(uri) : NULL);
    SCOPED(buffer_free) struct buffer methods = {0};
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        struct slice id;
        if (!path_matches(slice_of(routes[i].path), path, &id))
            continue;
        if (routes[i].method == evhttp_request_get_command(call->request)) {
            follow_route(call, &routes[i], id);
            return;
        }
        buffer_format(&methods, "%s%s", buffer_length(&methods) ? ", " : "", routes[i].method_name);
    }
    struct error error;
    const char *allowed = buffer_string(&methods);
    if (allowed && *allowed) {
        evhttp_add_header(evhttp_request_get_output_headers(call->request), "Allow", allowed);
        error_set(&error, "this path takes %s", allowed);
        call_refuse(call, PROBLEM_METHOD, &error);
    } else {
        error_set(&error, "there is no route %.*s", SLICE_FORMAT(path));
        call_refuse(call, PROBLEM_NOT_FOUND, &error);
    }
}

static void on_request(struct evhttp_request *request, void *context) {
    struct admin *admin = context;
    struct call call = {.admin = &admin->options, .request = request, .now_ms = clock_now_ms()};
    dispatch(&call);
    task_release(call.task);
    arena_free(&call.arena);
}

static void resume_accepting(evutil_socket_t descriptor, short what, void *listener) {
    (void)descriptor, (void)what;
    evconnlistener_enable(listener);
}

// Out of descriptors, most likely. Trying again at once would only spin.
static void on_accept_error(struct evconnlistener *listener, void *context) {
    (void)context;
    struct timeval pause = {.tv_usec = ACCEPT_PAUSE_US};
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting,
                        listener, &pause) == 0)
        evconnlistener_disable(listener);
}

static bool start(struct admin *admin, struct error *error) {
    admin->http = evhttp_new(loop_events(admin->options.loop));
    if (!admin->http)
        return error_no_memory(error);
    evhttp_set_max_headers_size(admin->http, HEAD_MOST);
    evhttp_set_max_body_size(admin->http, BODY_MOST);
    evhttp_set_timeout(admin->http, SILENCE_MOST_SECONDS);
    evhttp_set_allowed_methods(admin->http, UINT16_MAX); // the routes do the refusing
    evhttp_set_gencb(admin->http, on_request, admin);
    int socket = admin_socket_listen(admin->options.settings->state_dir, error);
    if (socket < 0)
        return false;
    struct evconnlistener *listener =
        evconnlistener_new(loop_events(admin->options.loop), NULL, NULL,
                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket);
    if (!listener) {
        file_close(&socket);
        return error_no_memory(error);
    }
    evconnlistener_set_error_cb(listener, on_accept_error);
    if (evhttp_bind_listener(admin->http, listener))
        return true;
    evconnlistener_free(listener);
    return error_no_memory(error);
}

struct admin *admin_open(const struct admin_options *options, struct error *error) {
    struct admin *admin = calloc(1, sizeof *admin);
    if (!admin) {
        error_no_memory(error);
        return NULL;
    }
    admin->options = *options;
    if (start(admin, error))
        return admin;
    admin_close(admin);
    return NULL;
}

void admin_close(struct admin *admin) {
    if (admin->http)
        evhttp_free(admin->http);
    admin_socket_remove(admin->options.settings->state_dir);
    free(admin);
}
