// HTTP/1.1 towards an upstream: one request at a time, each as a stream.
#pragma once

#include "h1/connection.h"
#include "http/host.h"

// For a connection to a proxy, which is asked for whole http:// URLs. All of it is borrowed.
struct h1_detour {
    const struct destination *proxy; // NULL if there is none
    const struct destination *target;
    struct slice login; // the value of Proxy-Authorization, or empty
};

struct h1_client {
    struct h1_connection connection;
    struct h1_detour detour;
    bool is_lent;
    bool is_head, is_websocket;
    bool has_switched; // and so has nothing more to say
    bool heard;        // any byte of a response
    bool responded;    // with a final head
};

void h1_client_init(struct h1_client *client, struct channel *channel, const struct limits *limits,
                    struct job *job);

// The stream for a new request. It wakes `job`.
struct stream *h1_client_lend(struct h1_client *client, struct job *job);

// Takes the stream back, and wakes `job` from now on. Also call it before freeing.
// Returns whether the connection can carry another request. One left unfinished dooms the channel.
bool h1_client_reclaim(struct h1_client *client, struct job *job);
