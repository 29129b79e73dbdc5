#include <stdlib.h>

#include "base/buffer.h"
#include "tls/client_hello.h"
#include "unit.h"

#define NAME_A   \
    "\0\0\0\x0b" \
    "\0\x09"     \
    "\0\0\x06"   \
    "A.test"

enum {
    LIMIT = 65536,
    RECORD_MOST = 16384,
};

static struct client_hello hello;

static void append_vector(struct buffer *out, size_t width, struct slice contents) {
    while (width--)
        buffer_append_byte(out, (char)(contents.length >> (8 * width)));
    buffer_append(out, contents);
}

// A ClientHello with a padding extension and then `extensions`, in records of `record_size` bytes.
static struct buffer build(size_t padding, struct slice extensions, size_t record_size) {
    static const char zeroes[LIMIT];
    SCOPED(buffer_free) struct buffer all = {0};
    SCOPED(buffer_free) struct buffer body = {0};
    SCOPED(buffer_free) struct buffer message = {0};
    buffer_append(&all, SLICE("\0\x15"));
    append_vector(&all, 2, (struct slice){zeroes, padding});
    buffer_append(&all, extensions);
    buffer_append(&body, SLICE("\3\3"
                               "32 bytes that stand for a random"
                               "\0"
                               "\0\2\x13\1"
                               "\1\0"));
    append_vector(&body, 2, buffer_slice(&all));
    buffer_append_byte(&message, 1);
    append_vector(&message, 3, buffer_slice(&body));
    struct buffer wire = {0};
    for (struct slice rest = buffer_slice(&message); rest.length;
         rest = slice_after(rest, record_size)) {
        buffer_append(&wire, SLICE("\x16\3\1"));
        append_vector(&wire, 2, slice_first(rest, record_size));
    }
    return wire;
}

// Parses a copy of the exact size, so that the sanitizer sees a read past the end.
static enum client_hello_state parse(struct slice bytes, size_t limit) {
    char *copy = malloc(bytes.length + 1);
    assert_non_null(copy);
    memcpy(copy + 1, bytes.data, bytes.length);
    enum client_hello_state state =
        client_hello_parse((struct slice){copy + 1, bytes.length}, limit, &hello);
    free(copy);
    assert_int_equal(state == CLIENT_HELLO_MALFORMED, hello.problem != NULL);
    return state;
}

static enum client_hello_state parse_extensions(struct slice extensions) {
    SCOPED(buffer_free) struct buffer wire = build(0, extensions, RECORD_MOST);
    return parse(buffer_slice(&wire), LIMIT);
}

static enum client_hello_state parse_name(struct slice name) {
    SCOPED(buffer_free) struct buffer extension = {0};
    buffer_append(&extension, SLICE("\0\0"));
    for (size_t extra = 5; extra >= 3; extra -= 2) {
        buffer_append_byte(&extension, (char)((name.length + extra) >> 8));
        buffer_append_byte(&extension, (char)(name.length + extra));
    }
    buffer_append_byte(&extension, 0);
    append_vector(&extension, 2, name);
    return parse_extensions(buffer_slice(&extension));
}

TEST(the_name_is_found_whatever_the_records_and_the_reads) {
    static const size_t record_sizes[] = {1, 2, 3, 4, 5, 7, 100, 2160, RECORD_MOST};
    for (size_t i = 0; i < COUNT_OF(record_sizes); i++) {
        SCOPED(buffer_free) struct buffer wire = build(2100, SLICE(NAME_A), record_sizes[i]);
        size_t size = buffer_length(&wire);
        for (size_t split = 0; split < size; split++)
            assert_int_equal(parse(slice_first(buffer_slice(&wire), split), size),
                             CLIENT_HELLO_INCOMPLETE);
        assert_int_equal(parse(buffer_slice(&wire), size - 1), CLIENT_HELLO_MALFORMED);
        buffer_append(&wire, SLICE("\x17 early data"));
        assert_int_equal(parse(buffer_slice(&wire), size), CLIENT_HELLO_COMPLETE);
        assert_true(hello.has_name);
        assert_string_equal(hello.name.text, "a.test");
    }
}

TEST(a_hello_may_have_no_name) {
    assert_int_equal(parse_extensions(SLICE("")), CLIENT_HELLO_COMPLETE);
    assert_false(hello.has_name);
    assert_int_equal(parse(SLICE("\x16\3\1\0\x2d"
                                 "\1\0\0\x29"
                                 "\3\3"
                                 "32 bytes that stand for a random"
                                 "\0"
                                 "\0\2\x13\1"
                                 "\1\0"),
                           LIMIT),
                     CLIENT_HELLO_COMPLETE);
    assert_false(hello.has_name);
}

TEST(a_name_that_could_be_read_two_ways_is_malformed) {
    static const struct slice extensions[] = {
        SLICE_INIT(NAME_A NAME_A),
        SLICE_INIT("\0\0\0\x0a\0\x08\0\0\1x\0\0\1y"), // two names in the list
        SLICE_INIT("\0\0\0\x06\0\x04\1\0\1x"),        // not a host name
        SLICE_INIT("\0\0\0\x07\0\x04\0\0\1x!"),       // a byte after the list
        SLICE_INIT("\0\0\0\x06\0\x04\0\0\2x"),        // longer than its list
        SLICE_INIT("\0\0\0\x02\0\0"),                 // an empty list
        SLICE_INIT(NAME_A "\0\x15\0\x09"),            // an extension longer than the hello
        SLICE_INIT(NAME_A "\0"),
    };
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        assert_int_equal(parse_extensions(extensions[i]), CLIENT_HELLO_MALFORMED);
}

TEST(a_name_that_is_no_host_is_malformed) {
    static char endless[300];
    memset(endless, 'a', sizeof endless);
    const struct slice names[] = {SLICE(""),
                                  SLICE("a.test\0.b.test"),
                                  SLICE("a b"),
                                  SLICE("127.1"),
                                  SLICE("a.test:443"),
                                  SLICE("bücher.test"),
                                  {endless, sizeof endless}};
    assert_int_equal(parse_name(SLICE("a.test.")), CLIENT_HELLO_COMPLETE);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(parse_name(names[i]), CLIENT_HELLO_MALFORMED);
}

TEST(what_can_never_be_a_hello_is_refused_at_once) {
    static const struct slice starts[] = {
        SLICE_INIT("G"),
        SLICE_INIT("\x16\2"),
        SLICE_INIT("\x16\3\1\0\0"),               // an empty record
        SLICE_INIT("\x16\3\1\x40\1"),             // an oversized record
        SLICE_INIT("\x16\3\1\0\x40\2\0\0\x3c"),   // a ServerHello
        SLICE_INIT("\x16\3\1\0\x40\1\1\0\0"),     // larger than the limit
        SLICE_INIT("\x16\3\1\0\x40\1\0\0\x30"),   // followed by more in its record
        SLICE_INIT("\x16\3\1\0\2\1\0\x15\3\1\0"), // interrupted by an alert
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        assert_int_equal(parse(starts[i], LIMIT), CLIENT_HELLO_MALFORMED);
}

TEST(no_damage_leaves_the_caller_waiting_with_a_full_buffer) {
    SCOPED(buffer_free) struct buffer wire = build(4, SLICE(NAME_A), 30);
    size_t size = buffer_length(&wire);
    for (size_t at = 0; at < size; at++) {
        char original = wire.storage[at];
        for (int byte = 0; byte < 256; byte++) {
            wire.storage[at] = (char)byte;
            assert_int_not_equal(parse(buffer_slice(&wire), size), CLIENT_HELLO_INCOMPLETE);
        }
        wire.storage[at] = original;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_name_is_found_whatever_the_records_and_the_reads),
        cmocka_unit_test(a_hello_may_have_no_name),
        cmocka_unit_test(a_name_that_could_be_read_two_ways_is_malformed),
        cmocka_unit_test(a_name_that_is_no_host_is_malformed),
        cmocka_unit_test(what_can_never_be_a_hello_is_refused_at_once),
        cmocka_unit_test(no_damage_leaves_the_caller_waiting_with_a_full_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
