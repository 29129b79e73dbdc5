#include "net/loop.h"

#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/file.h"

struct loop {
    struct event_base *events;
    struct list awake;
    int stop_signal;
    struct event *stop_event;
    bool stopped;
    struct pipe pipe;
};

static void on_stop(evutil_socket_t descriptor, short what, void *loop) {
    (void)descriptor, (void)what;
    ((struct loop *)loop)->stopped = true;
}

static struct event_base *new_event_base(void) {
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *events = event_base_new_with_config(config);
    event_config_free(config);
    return events;
}

struct loop *loop_new(struct error *error) {
    struct loop *loop = calloc(1, sizeof *loop);
    if (!loop) {
        error_no_memory(error);
        return NULL;
    }
    list_init(&loop->awake);
    loop->stop_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    loop->events = new_event_base();
    if (loop->events && loop->stop_signal >= 0)
        loop->stop_event = event_new(loop->events, loop->stop_signal, EV_READ, on_stop, loop);
    if (!loop->stop_event || event_add(loop->stop_event, NULL) != 0) {
        error_set_errno(error, "cannot make an event loop");
        loop_free(loop);
        return NULL;
    }
    return loop;
}

void loop_free(struct loop *loop) {
    if (!loop)
        return;
    if (loop->stop_event)
        event_free(loop->stop_event);
    if (loop->events)
        event_base_free(loop->events);
    file_close(&loop->stop_signal);
    pipe_close(&loop->pipe);
    free(loop);
}

struct event_base *loop_events(struct loop *loop) {
    return loop->events;
}

struct pipe *loop_pipe(struct loop *loop) {
    return pipe_open(&loop->pipe) ? &loop->pipe : NULL;
}

void loop_run_jobs(struct loop *loop) {
    for (struct list_node *node; (node = list_first(&loop->awake));) {
        struct job *job = OWNER_OF(node, struct job, node);
        list_remove(node);
        job->run(job);
    }
}

void loop_run(struct loop *loop) {
    for (loop_run_jobs(loop); !loop->stopped; loop_run_jobs(loop))
        if (event_base_loop(loop->events, EVLOOP_ONCE) < 0)
            abort(); // epoll itself has failed
}

void loop_stop(struct loop *loop) {
    eventfd_write(loop->stop_signal, 1);
}

void job_init(struct job *job, struct loop *loop, void (*run)(struct job *job)) {
    *job = (struct job){.loop = loop, .run = run};
}

void job_wake(struct job *job) {
    if (job && !list_is_linked(&job->node))
        list_append(&job->loop->awake, &job->node);
}

void job_cancel(struct job *job) {
    list_remove(&job->node);
}

static void on_expiry(evutil_socket_t descriptor, short what, void *context) {
    (void)descriptor, (void)what;
    struct timer *timer = context;
    timer->running = false;
    timer->expired = true;
    job_wake(timer->job);
}

void timer_init(struct timer *timer, struct job *job) {
    timer->job = job;
    timer->running = timer->expired = false;
    evtimer_assign(&timer->event, job->loop->events, on_expiry, timer);
}

void timer_start(struct timer *timer, int64_t milliseconds) {
    struct timeval delay = {milliseconds / 1000, milliseconds % 1000 * 1000};
    timer->running = true;
    timer->expired = false;
    if (evtimer_add(&timer->event, &delay) != 0)
        on_expiry(-1, 0, timer);
}

void timer_stop(struct timer *timer) {
    if (timer->running)
        evtimer_del(&timer->event);
    timer->running = timer->expired = false;
}
