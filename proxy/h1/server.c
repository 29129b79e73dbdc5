#include "h1/server.h"

#include "h1/write.h"

enum {
    // An unwanted body up to this size is read and dropped, to keep the connection.
    DISCARD_LIMIT = 64 * 1024,
    // How often to check on a client that has finished sending while its response is silent.
    FIRST_CHECK_MS = 100,
    CHECK_MS = 800,
};

static struct h1_server *server_of(struct stream *stream) {
    return OWNER_OF(stream, struct h1_server, connection.stream);
}

// A client that has half-closed and waits, and one that has left, have both sent only FIN. They
// differ in what they do with a byte, and the first of any response is known beforehand.
static bool has_left(struct h1_server *server) {
    struct h1_connection *connection = &server->connection;
    struct channel *channel = connection->channel;
    if (channel->input == INPUT_OPEN || connection->timer.running)
        return false;
    if (!connection->timer.expired) {
        server->sent_lately = true;
        timer_start(&connection->timer, FIRST_CHECK_MS);
        return false;
    }
    if (!server->responded && server->opening_sent == 0) {
        buffer_append(&channel->out, slice_first(SLICE(H1_RESPONSE_OPENING), 1));
        server->opening_sent = 1;
    }
    bool flushed = channel_flush(channel);
    // In mid-response there is no spare byte. But a half-close comes with the end of the request,
    // so one that came this late, with the response silent since, is taken as leaving.
    if (server->responded && server->was_only_waiting && flushed && !server->sent_lately)
        return true;
    server->sent_lately = !flushed;
    timer_start(&connection->timer, CHECK_MS);
    return false;
}

static struct part receive(struct stream *stream, size_t room) {
    struct h1_server *server = server_of(stream);
    struct h1_connection *connection = &server->connection;
    struct part part = h1_read_body(connection, room);
    if (part.kind == PART_DATA)
        server->awaits_continue = false;
    if (part.kind == PART_ABORT)
        connection->persistent = false;
    if (part.kind != PART_NOTHING)
        return part;

    // Reading on is how a client's leaving is noticed. What it has pipelined stays in the buffer.
    channel_fill(connection->channel, BUFFER_PAYLOAD);
    bool left = connection->body.state == H1_BODY_DONE && has_left(server);
    if (left || channel_is_broken(connection->channel))
        return part_abort(REASON_CLIENT_CLOSED, "the client left before the response had ended");
    return part;
}

static bool can_skip_body(const struct h1_server *server) {
    const struct h1_body *body = &server->connection.body;
    return body->state == H1_BODY_DONE || (body->framing == H1_SIZED && !server->awaits_continue &&
                                           body->remaining <= DISCARD_LIMIT);
}

static enum h1_framing framing_for(const struct h1_server *server, const struct head *response) {
    if (server->is_head || !response->has_body)
        return H1_NO_BODY;
    if (response->has_length && (!response->expects_trailers || server->is_http_1_0))
        return H1_SIZED;
    // Chunking would have the gateway vouch for an end that the client can judge for itself.
    bool passes_close_on = response->ends_with_tls && server->connection.channel->lower;
    return server->is_http_1_0 || passes_close_on ? H1_UNTIL_CLOSE : H1_CHUNKED;
}

static void write_head(struct h1_server *server, const struct head *response,
                       enum h1_framing framing, enum h1_connection_field field) {
    struct buffer *out = &server->connection.channel->out;
    buffer_append(out, slice_after(SLICE(H1_RESPONSE_OPENING), server->opening_sent));
    server->opening_sent = 0;
    h1_write_response(out, response, framing, field);
}

// HTTP/2 can end a response with its head. HTTP/1 would take that for a body that lasts until
// close.
static bool needs_zero_length(const struct h1_server *server, const struct head *response) {
    return !response->has_body && !server->is_head && !server->is_connect &&
           response->status != 204 && response->status != 304;
}

static void send_head(struct h1_server *server, const struct head *response) {
    struct h1_connection *connection = &server->connection;
    if (head_is_interim(response)) {
        server->awaits_continue &= response->status != 100;
        if (!server->is_http_1_0)
            write_head(server, response, H1_NO_BODY, H1_SAY_NOTHING);
        return;
    }
    server->responded = true;
    server->was_only_waiting = connection->body.state == H1_BODY_DONE &&
                               connection->channel->input == INPUT_OPEN &&
                               buffer_length(&connection->channel->in) == 0;
    connection->framing = framing_for(server, response);
    connection->persistent &= connection->framing != H1_UNTIL_CLOSE && can_skip_body(server);
    enum h1_connection_field field = server->is_http_1_0 ? H1_SAY_KEEP_ALIVE : H1_SAY_NOTHING;
    if (!connection->persistent)
        field = H1_SAY_CLOSE;
    if (server->is_connect && response->status == 200)
        field = H1_SAY_NOTHING;
    struct head framed = *response;
    framed.has_length |= needs_zero_length(server, response);
    write_head(server, &framed, connection->framing, field);
}

static void send_part(struct stream *stream, const struct part *part) {
    struct h1_server *server = server_of(stream);
    server->sent_lately = true;
    if (part->kind == PART_HEAD)
        send_head(server, part->head);
    else
        h1_send_body(&server->connection, part);
}

void h1_server_init(struct h1_server *server, struct channel *channel, const struct limits *limits,
                    struct job *job) {
    static const struct stream_type type = {receive, h1_room, send_part, h1_flush};
    *server = (struct h1_server){0};
    h1_connection_init(&server->connection, &type, channel, limits, job);
}

static void discard_body(struct h1_server *server) {
    struct h1_connection *connection = &server->connection;
    struct part part;
    do
        part = h1_read_body(connection, BUFFER_PAYLOAD);
    while (part.kind == PART_DATA);
    server->discarding = part.kind == PART_NOTHING;
    connection->persistent &= part.kind != PART_ABORT;
    connection->received_end = false;
}

static void take_request(struct h1_server *server) {
    struct h1_connection *connection = &server->connection;
    const struct h1_message *message = &connection->message;
    const struct head *request = &message->head;
    const struct field *expect = request->has_body ? head_find(request, SLICE("Expect")) : NULL;
    server->is_http_1_0 = request->version == HTTP_1_0;
    server->is_head = head_method_is(request, "HEAD");
    server->is_connect = head_method_is(request, "CONNECT");
    server->awaits_continue = expect && http_list_contains(expect->value, SLICE("100-continue"));
    server->responded = false;
    connection->persistent = message->persistent && !message->fault.reason;
    h1_body_start(&connection->body, message->fault.reason ? H1_NO_BODY : message->framing,
                  request->length);
}

bool h1_server_request_has_begun(struct channel *channel, const struct limits *limits) {
    struct slice received = channel_fill(channel, limits->head_bytes);
    while (slice_skip(&received, SLICE("\r\n"))) { // some clients send one after a body
        buffer_consume(&channel->in, 2);
        received = channel_fill(channel, received.length > 1 ? 0 : limits->head_bytes);
    }
    return received.length && !slice_equal(received, SLICE("\r"));
}

enum h1_server_news h1_server_next(struct h1_server *server, struct arena *arena,
                                   struct head *request, struct fault *fault) {
    struct h1_connection *connection = &server->connection;
    struct channel *channel = connection->channel;
    if (connection->persistent && server->discarding)
        discard_body(server);
    if (!connection->persistent)
        return H1_SERVER_FINISHED;
    if (server->discarding)
        return H1_SERVER_IDLE;

    if (!h1_server_request_has_begun(channel, connection->limits))
        return channel->input == INPUT_OPEN ? H1_SERVER_IDLE : H1_SERVER_FINISHED;
    // A client that sends requests and reads no answers must not make output pile up.
    if (!channel_room(channel) && !channel_is_broken(channel) && !connection->scan.fault.reason)
        return H1_SERVER_IDLE;
    if (!h1_read_head(connection, H1_REQUEST, arena))
        return H1_SERVER_RECEIVING;
    take_request(server);
    *request = connection->message.head;
    *fault = connection->message.fault;
    return H1_SERVER_REQUEST;
}

struct stream *h1_server_lend(struct h1_server *server, struct job *job) {
    server->is_lent = true;
    h1_connection_reset(&server->connection, job);
    return &server->connection.stream;
}

void h1_server_reclaim(struct h1_server *server, struct job *job) {
    struct h1_connection *connection = &server->connection;
    if (server->is_lent) {
        connection->persistent &= connection->sent_end && !channel_is_broken(connection->channel);
        server->discarding = connection->body.state != H1_BODY_DONE;
    }
    server->is_lent = false;
    h1_connection_reset(connection, job);
}

void h1_server_close_after(struct h1_server *server) {
    server->connection.persistent = false;
}

void h1_server_give_up(struct h1_server *server, struct fault fault) {
    server->connection.scan.fault = fault;
}
