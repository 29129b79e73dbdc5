// A connection from a sandbox. It turns requests into exchanges, and is the last to let go.
#pragma once

#include "gateway/worker.h"
#include "h1/server.h"

// What the client's bytes are addressed to.
enum client_mode {
    CLIENT_PROXY,  // the gateway as a proxy
    CLIENT_HTTP,   // `destination`, in cleartext inside a CONNECT
    CLIENT_HTTPS,  // `destination`, in TLS that the gateway has opened
    CLIENT_TUNNEL, // not HTTP: an exchange has the channel, and nothing follows it
    CLIENT_CLOSING,
};

struct client {
    struct worker *worker;
    struct list_node node;
    struct endpoint endpoint;
    struct channel *channel;
    struct h1_server http;
    struct job job;
    struct timer timer;

    enum client_mode mode;
    struct destination destination;
    struct task *task; // the one that it counts against, or NULL
    bool is_known_by_source;
    bool is_stranger;
    bool is_stalled;  // until the audit log catches up
    struct fault cut; // why it must go now
    int64_t linger_until_us;

    struct job *exchange; // of the one in progress, or NULL
};

static const struct fault fault_task_ended = {REASON_TASK_ENDED,
                                              "the task has ended; only a new task can go on"};

// Takes the socket. The client frees itself when it is done.
void client_start(struct worker *worker, int socket, const struct endpoint *endpoint);

// Counts the connection against `task` rather than any other, unless that is at its limit.
MUST_USE bool client_join(struct client *client, struct task *task, const struct policy *policy);

// Has the client end, and record, whatever it is doing. `fault.detail` is constant.
void client_cut(struct client *client, struct fault fault);

// For the exchange in progress:

// No request will follow this one.
void client_close_after(struct client *client);
// Answers its CONNECT with 200, and leaves the channel to the exchange.
void client_accept_connect(struct client *client, struct stream *stream);
// After that: requests for `destination` follow on the channel.
void client_open(struct client *client, enum client_mode mode,
                 const struct destination *destination);
void client_end_exchange(struct client *client);
