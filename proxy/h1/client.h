// HTTP/1.1 towards an upstream: one request at a time, each as a stream.
#pragma once

#include "h1/connection.h"

struct h1_client {
    struct h1_connection connection;
    bool faces_proxy;         // so targets are whole http:// URLs
    struct slice proxy_login; // the value of Proxy-Authorization for it, or empty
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
