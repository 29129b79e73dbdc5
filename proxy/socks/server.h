// SOCKS5 towards a client: a handshake that yields one CONNECT request, as HTTP would have put it,
// and a stream that turns the response's head into the reply.
#pragma once

#include "base/arena.h"
#include "http/stream.h"
#include "net/channel.h"
#include "socks/parse.h"

// The message that the client is to send, or is owed an answer to.
enum socks_turn {
    SOCKS_TURN_GREETING,
    SOCKS_TURN_LOGIN,
    SOCKS_TURN_REQUEST,
    SOCKS_TURN_OVER,
};

struct socks_server {
    struct stream stream;    // of the request; it wakes the channel's owner
    struct channel *channel; // borrowed
    enum socks_turn turn;
    struct arena arena; // for the request
    struct slice login; // as the value of Proxy-Authorization, or empty
};

void socks_server_init(struct socks_server *server, struct channel *channel);
void socks_server_free(struct socks_server *server);

// Looks for this turn's message, which is valid until one of the following answers it.
MUST_USE enum socks_parse socks_server_read(struct socks_server *server,
                                            struct socks_message *message);

// Answers a greeting.
void socks_server_choose(struct socks_server *server, const struct socks_message *greeting,
                         enum socks_method method);
// Answers a login, which goes into the request unless it has no password. False, with no answer,
// without memory.
MUST_USE bool socks_server_accept_login(struct socks_server *server,
                                        const struct socks_message *login);
// Makes the request's head, and gives away the arena that holds it. Returns what is wrong with it,
// or no fault. The answer goes through the stream.
struct fault socks_server_take_request(struct socks_server *server,
                                       const struct socks_message *message, struct arena *arena,
                                       struct head *request);
// Answers any message, whole or not, with its turn's error. `reply` is for a request.
void socks_server_refuse(struct socks_server *server, enum socks_reply reply);

// The reply that comes nearest to saying this.
enum socks_reply socks_reply_for(enum reason reason);
