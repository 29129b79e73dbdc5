#include "gateway/proxy_header.h"
#include "unit.h"

#define SIGNATURE "\r\n\r\n\0\r\nQUIT\n"
#define V4 "\x0a\0\0\x07\x0a\0\0\x01\xc9\x58\x0c\x38"
#define V6_ADDRESS(last) "\xfd\0\0\0\0\0\0\0\0\0\0\0\0\0\0" last
#define MAPPED_ADDRESS "\0\0\0\0\0\0\0\0\0\0\xff\xff\x0a\0\0\x07"

static const struct {
    struct slice bytes;
    const char *source;
} good[] = {
    {SLICE_INIT(SIGNATURE "\x21\x11\0\x0c" V4), "10.0.0.7:51544"},
    {SLICE_INIT(SIGNATURE "\x21\x11\0\x11" V4 "\x04\0\x02\0\0"), "10.0.0.7:51544"},
    {SLICE_INIT(SIGNATURE "\x21\x21\0\x24" V6_ADDRESS("\x07") V6_ADDRESS("\x01") "\0\x50\0\x51"),
     "[fd00::7]:80"},
    {SLICE_INIT(SIGNATURE "\x21\x21\0\x24" MAPPED_ADDRESS V6_ADDRESS("\x01") "\0\x50\0\x51"),
     "10.0.0.7:80"},
    {SLICE_INIT(SIGNATURE "\x20\0\0\0"), NULL},
    {SLICE_INIT(SIGNATURE "\x20\x11\0\x0c" V4), NULL},
    {SLICE_INIT(SIGNATURE "\x20\xff\0\0"), NULL},
    {SLICE_INIT(SIGNATURE "\x21\0\0\x0c" V4), NULL},
    {SLICE_INIT(SIGNATURE "\x21\x12\0\x0c" V4), NULL},
    {SLICE_INIT(SIGNATURE "\x21\x31\0\0"), NULL},
};

TEST(only_a_proxied_tcp_connection_has_a_source) {
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        struct proxy_header header;
        char text[ENDPOINT_TEXT_SIZE];
        assert_int_equal(proxy_header_parse(good[i].bytes, &header), PROXY_HEADER_COMPLETE);
        assert_int_equal(header.length, good[i].bytes.length);
        assert_int_equal(header.has_source, good[i].source != NULL);
        if (good[i].source)
            assert_string_equal(endpoint_format(&header.source, text), good[i].source);
    }
}

TEST(every_beginning_of_a_header_is_incomplete) {
    struct proxy_header header;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        for (size_t length = 0; length < good[i].bytes.length; length++)
            assert_int_equal(proxy_header_parse(slice_first(good[i].bytes, length), &header),
                             PROXY_HEADER_INCOMPLETE);
}

TEST(the_longest_header_fits_the_limit) {
    static const char bytes[PROXY_HEADER_LIMIT + 1] = SIGNATURE "\x21\x11\xff\xff" V4;
    struct proxy_header header;
    assert_int_equal(proxy_header_parse((struct slice){bytes, sizeof bytes}, &header),
                     PROXY_HEADER_COMPLETE);
    assert_int_equal(header.length, PROXY_HEADER_LIMIT);
}

TEST(anything_else_is_malformed) {
    static const struct {
        struct slice bytes;
        const char *problem;
    } bad[] = {
        {SLICE_INIT("G"), "must begin"},
        {SLICE_INIT("PROXY TCP4 10.0.0.7 10.0.0.1 1 2\r\n"), "version 2"},
        {SLICE_INIT("\r\n\r\n\0\r\nQUIT\r"), "must begin"},
        {SLICE_INIT(SIGNATURE "\x11\x11\0\x0c"), "version or command"},
        {SLICE_INIT(SIGNATURE "\x22\x11\0\x0c"), "version or command"},
        {SLICE_INIT(SIGNATURE "\x21\x41\0\x0c"), "family or transport"},
        {SLICE_INIT(SIGNATURE "\x21\x13\0\x0c"), "family or transport"},
        {SLICE_INIT(SIGNATURE "\x21\x11\0\x0b" V4), "too short"},
        {SLICE_INIT(SIGNATURE "\x21\x21\0\x0c" V4 V4 V4), "too short"},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct proxy_header header;
        assert_int_equal(proxy_header_parse(bad[i].bytes, &header), PROXY_HEADER_MALFORMED);
        assert_non_null(strstr(header.problem, bad[i].problem));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_proxied_tcp_connection_has_a_source),
        cmocka_unit_test(every_beginning_of_a_header_is_incomplete),
        cmocka_unit_test(the_longest_header_fits_the_limit),
        cmocka_unit_test(anything_else_is_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
