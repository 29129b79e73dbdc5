#include "tls/client_hello.h"

#include <openssl/ssl.h>

enum {
    VERSION_AND_RANDOM_SIZE = 2 + SSL3_RANDOM_SIZE,
    SERVER_NAME_LIMIT = HOST_NAME_LIMIT + 1, // with a final dot
};

// Reads the handshake bytes of whole records in place, stepping over the records' headers. A read
// past `end` sets `failed`, and from then on every read gives zero: check once, afterwards.
struct cursor {
    struct slice fragment; // the rest of this record
    struct slice records;  // those that follow
    size_t position, end;  // in handshake bytes
    bool failed;
};

// `record` has at least a header.
static size_t fragment_length(struct slice record) {
    return (size_t)(uint8_t)record.data[3] << 8 | (uint8_t)record.data[4];
}

// Between 1 and `most` bytes, or none on failure.
static struct slice take(struct cursor *cursor, size_t most) {
    if (cursor->fragment.length == 0 && cursor->records.length >= SSL3_RT_HEADER_LENGTH) {
        struct slice body = slice_after(cursor->records, SSL3_RT_HEADER_LENGTH);
        cursor->fragment = slice_first(body, fragment_length(cursor->records));
        cursor->records = slice_after(body, cursor->fragment.length);
    }
    cursor->failed |= cursor->fragment.length == 0 || most > cursor->end - cursor->position;
    if (cursor->failed)
        return SLICE("");
    struct slice taken = slice_first(cursor->fragment, most);
    cursor->fragment = slice_after(cursor->fragment, taken.length);
    cursor->position += taken.length;
    return taken;
}

static void skip(struct cursor *cursor, size_t count) {
    while (count && !cursor->failed)
        count -= take(cursor, count).length;
}

static size_t read_number(struct cursor *cursor, size_t width) {
    size_t number = 0;
    for (size_t i = 0; i < width; i++) {
        struct slice byte = take(cursor, 1);
        if (cursor->failed)
            return 0;
        number = number << 8 | (uint8_t)byte.data[0];
    }
    return number;
}

// Steps over a length of `width` bytes and what it counts, and returns a cursor on the latter.
static struct cursor read_vector(struct cursor *cursor, size_t width) {
    size_t length = read_number(cursor, width);
    struct cursor inside = *cursor;
    inside.end = inside.position + length;
    skip(cursor, length);
    inside.failed = cursor->failed;
    return inside;
}

static bool has_more(const struct cursor *cursor) {
    return !cursor->failed && cursor->position < cursor->end;
}

static bool is_used_up(const struct cursor *cursor) {
    return !cursor->failed && cursor->position == cursor->end;
}

static bool reject(struct client_hello *hello, const char *problem) {
    hello->problem = problem;
    return false;
}

// Whatever an upstream could read as another name than we do is refused.
static bool read_server_name(struct cursor extension, struct client_hello *hello) {
    struct cursor list = read_vector(&extension, 2);
    size_t type = read_number(&list, 1);
    struct cursor name = read_vector(&list, 2);
    if (hello->has_name || !is_used_up(&extension) || !is_used_up(&list) ||
        type != TLSEXT_NAMETYPE_host_name)
        return reject(hello, "the ClientHello does not have exactly one server name");
    char text[SERVER_NAME_LIMIT];
    size_t length = 0;
    while (has_more(&name)) {
        size_t byte = read_number(&name, 1);
        if (length == sizeof text || byte > '~')
            return reject(hello, "the ClientHello's server name is too long, or not ASCII");
        text[length++] = (char)byte;
    }
    hello->has_name = host_parse((struct slice){text, length}, &hello->name, &hello->problem);
    return hello->has_name;
}

static bool read_hello(struct cursor body, struct client_hello *hello) {
    static const char inconsistent[] = "the lengths in the ClientHello do not add up";
    skip(&body, VERSION_AND_RANDOM_SIZE);
    read_vector(&body, 1); // session ID
    read_vector(&body, 2); // cipher suites
    read_vector(&body, 1); // compression methods
    if (is_used_up(&body))
        return true; // before TLS 1.3, extensions are optional
    struct cursor extensions = read_vector(&body, 2);
    while (has_more(&extensions)) {
        size_t type = read_number(&extensions, 2);
        struct cursor extension = read_vector(&extensions, 2);
        if (!extension.failed && type == TLSEXT_TYPE_server_name &&
            !read_server_name(extension, hello))
            return false;
    }
    return (is_used_up(&extensions) && is_used_up(&body)) || reject(hello, inconsistent);
}

// Judges as much of a record's header as has arrived.
static bool is_handshake_record(struct slice record) {
    if (record.length >= 1 && !client_hello_starts_with(record.data[0]))
        return false;
    if (record.length >= 2 && record.data[1] != SSL3_VERSION_MAJOR)
        return false;
    return record.length < SSL3_RT_HEADER_LENGTH ||
           (fragment_length(record) > 0 && fragment_length(record) <= SSL3_RT_MAX_PLAIN_LENGTH);
}

// The size of the first handshake message with its header, or 0 until that header has arrived.
static size_t message_size(struct slice received, size_t *type) {
    struct cursor cursor = {.records = received, .end = SSL3_HM_HEADER_LENGTH};
    *type = read_number(&cursor, 1);
    size_t length = read_number(&cursor, 3);
    return cursor.failed ? 0 : SSL3_HM_HEADER_LENGTH + length;
}

// Whether the records that carry the hello have all arrived. It looks only at their headers, so it
// is cheap to ask again after every read. `problem` is set if they never can.
static bool has_arrived(struct slice received, size_t limit, struct client_hello *hello) {
    static const char too_large[] = "the ClientHello is larger than limits.client_hello";
    size_t type = 0;
    size_t size = message_size(received, &type);
    size_t carried = 0;
    for (size_t used = 0; size == 0 || carried < size;) {
        struct slice record = slice_after(received, used);
        if (!is_handshake_record(record) || (size && type != SSL3_MT_CLIENT_HELLO))
            return reject(hello, "the client did not start with a TLS ClientHello");
        if (used + SSL3_RT_HEADER_LENGTH + (size ? size - carried : 1) > limit)
            return reject(hello, too_large);
        if (record.length < SSL3_RT_HEADER_LENGTH)
            return false;
        carried += fragment_length(record);
        used += SSL3_RT_HEADER_LENGTH + fragment_length(record);
        if (size && carried > size)
            return reject(hello, "the ClientHello shares its record with other data");
        if (used > limit)
            return reject(hello, too_large);
        if (used > received.length)
            return false;
    }
    return true;
}

enum client_hello_state client_hello_parse(struct slice received, size_t limit,
                                           struct client_hello *hello) {
    hello->has_name = false;
    hello->problem = NULL;
    if (!has_arrived(received, limit, hello))
        return hello->problem ? CLIENT_HELLO_MALFORMED : CLIENT_HELLO_INCOMPLETE;
    struct cursor message = {.records = received, .end = received.length};
    skip(&message, 1);
    return read_hello(read_vector(&message, 3), hello) ? CLIENT_HELLO_COMPLETE
                                                       : CLIENT_HELLO_MALFORMED;
}
