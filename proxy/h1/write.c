#include "h1/write.h"

#include "http/status.h"

static void write_field(struct buffer *out, struct slice name, struct slice value) {
    buffer_append(out, name);
    buffer_append(out, SLICE(": "));
    buffer_append(out, value);
    buffer_append(out, SLICE("\r\n"));
}

static void write_fields(struct buffer *out, const struct head *head) {
    for (size_t i = 0; i < head->field_count; i++)
        write_field(out, head->fields[i].name, head->fields[i].value);
}

static void write_framing(struct buffer *out, const struct head *head, enum h1_framing framing) {
    if (framing == H1_CHUNKED) {
        buffer_append(out, SLICE("Transfer-Encoding: chunked\r\n"));
    } else if (head->has_length) {
        buffer_append(out, SLICE("Content-Length: "));
        buffer_append_number(out, head->length);
        buffer_append(out, SLICE("\r\n"));
    }
}

static void write_connection(struct buffer *out, const struct head *head,
                             enum h1_connection_field connection) {
    if (connection != H1_SAY_NOTHING)
        write_field(out, SLICE("Connection"),
                    connection == H1_SAY_CLOSE ? SLICE("close") : SLICE("keep-alive"));
    if (head->is_websocket)
        buffer_append(out, SLICE("Upgrade: websocket\r\nConnection: Upgrade\r\n"));
    else if (head->accepts_trailers && !head->status)
        buffer_append(out, SLICE("TE: trailers\r\nConnection: TE\r\n"));
}

static void write_rest(struct buffer *out, const struct head *head, enum h1_framing framing,
                       enum h1_connection_field connection) {
    write_fields(out, head);
    write_framing(out, head, framing);
    write_connection(out, head, connection);
    buffer_append(out, SLICE("\r\n"));
}

void h1_write_request(struct buffer *out, const struct head *request, enum h1_framing framing,
                      enum h1_connection_field connection) {
    buffer_append(out, request->method);
    buffer_append_byte(out, ' ');
    buffer_append(out, request->target);
    buffer_append(out, SLICE(" HTTP/1.1\r\n"));
    write_field(out, SLICE("Host"), request->authority);
    write_rest(out, request, framing, connection);
}

void h1_write_proxy_request(struct buffer *out, const struct head *request,
                            const struct destination *target, struct slice login,
                            enum h1_framing framing, enum h1_connection_field connection) {
    // Not from the request, whose Host may leave out the port that was judged.
    char text[DESTINATION_TEXT_SIZE];
    struct slice authority = slice_of(destination_format(target, text)), path = request->target;
    if (target->port == HTTP_PORT)
        authority.length -= strlen(":80");
    slice_skip(&path, SLICE("*")); // a URL with no path says the same
    buffer_format(out, "%.*s http://%.*s%.*s HTTP/1.1\r\n", SLICE_FORMAT(request->method),
                  SLICE_FORMAT(authority), SLICE_FORMAT(path));
    write_field(out, SLICE("Host"), request->authority);
    if (login.length)
        write_field(out, SLICE("Proxy-Authorization"), login);
    write_rest(out, request, framing, connection);
}

void h1_write_response(struct buffer *out, const struct head *response, enum h1_framing framing,
                       enum h1_connection_field connection) {
    bool had_no_phrase = response->version == HTTP_2;
    buffer_append_number(out, response->status);
    buffer_append_byte(out, ' ');
    buffer_append(out, had_no_phrase ? http_status_phrase(response->status) : response->phrase);
    buffer_append(out, SLICE("\r\n"));
    write_rest(out, response, framing, connection);
}

static void write_chunk_size(struct buffer *out, size_t size) {
    char line[] = "0000000000000000\r\n";
    size_t start = 16;
    for (; size; size /= 16)
        line[--start] = "0123456789abcdef"[size % 16];
    buffer_append(out, slice_after(slice_of(line), start));
}

void h1_write_data(struct buffer *out, struct slice data, enum h1_framing framing) {
    assert(data.length); // an empty chunk would end the body
    if (framing == H1_CHUNKED)
        write_chunk_size(out, data.length);
    if (framing != H1_NO_BODY)
        buffer_append(out, data);
    if (framing == H1_CHUNKED)
        buffer_append(out, SLICE("\r\n"));
}

void h1_write_last_chunk(struct buffer *out, const struct head *trailers) {
    buffer_append(out, SLICE("0\r\n"));
    if (trailers)
        write_fields(out, trailers);
    buffer_append(out, SLICE("\r\n"));
}
