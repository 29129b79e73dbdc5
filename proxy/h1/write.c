#include "h1/write.h"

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

static void write_connection(struct buffer *out, enum h1_connection_field connection) {
    if (connection != H1_SAY_NOTHING)
        write_field(out, SLICE("Connection"),
                    connection == H1_SAY_CLOSE ? SLICE("close") : SLICE("keep-alive"));
}

void h1_write_request(struct buffer *out, const struct head *request, enum h1_framing framing,
                      enum h1_connection_field connection) {
    buffer_append(out, request->method);
    buffer_append_byte(out, ' ');
    buffer_append(out, request->target);
    buffer_append(out, SLICE(" HTTP/1.1\r\n"));
    write_field(out, SLICE("Host"), request->authority);
    write_fields(out, request);
    write_framing(out, request, framing);
    write_connection(out, connection);
    if (request->accepts_trailers)
        buffer_append(out, SLICE("TE: trailers\r\nConnection: TE\r\n"));
    buffer_append(out, SLICE("\r\n"));
}

void h1_write_response(struct buffer *out, const struct head *response, enum h1_framing framing,
                       enum h1_connection_field connection) {
    buffer_append_number(out, response->status);
    buffer_append_byte(out, ' ');
    buffer_append(out, response->phrase);
    buffer_append(out, SLICE("\r\n"));
    write_fields(out, response);
    write_framing(out, response, framing);
    write_connection(out, connection);
    buffer_append(out, SLICE("\r\n"));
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
