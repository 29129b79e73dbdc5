#include "unit.h"

#include "http/host.h"

static bool parses(struct slice text) {
    struct host host;
    const char *problem = NULL;
    bool parsed = host_parse(text, &host, &problem);
    assert_true(parsed || problem);
    return parsed;
}

static void expect_malformed(const char *hosts) {
    struct slice rest = slice_of(hosts), text;
    while (slice_next(&rest, '|', &text))
        if (parses(text))
            fail_msg("took \"%.*s\"", SLICE_FORMAT(text));
}

TEST(a_host_has_one_spelling) {
    static const char *const cases[][2] = {
        {"A.TEST", "a.test"},
        {"a.test.", "a.test"},
        {"_a.b_c.test", "_a.b_c.test"},
        {"r3---sn.a-.test", "r3---sn.a-.test"},
        {"1.2.3.4.test", "1.2.3.4.test"},
        {"0x7f.0xg", "0x7f.0xg"},
        {"localhost", "localhost"},
        {"bücher.test", "xn--bcher-kva.test"},
        {"BÜCHER.test.", "xn--bcher-kva.test"},
        {"bu\u0308cher.test", "xn--bcher-kva.test"},
        {"XN--BCHER-KVA.test", "xn--bcher-kva.test"},
        {"_a.bücher.test", "_a.xn--bcher-kva.test"},
        {"faß.test", "xn--fa-hia.test"},
        {"\uff41\u3002test\u3002", "a.test"},
        {"a\u00ad.test", "a.test"},
        {"1.2.3.4", "1.2.3.4"},
        {"[::FFFF:7f00:1]", "127.0.0.1"},
        {"[2001:DB8:0::1]", "2001:db8::1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct host host;
        const char *problem = NULL;
        if (!host_parse(slice_of(cases[i][0]), &host, &problem))
            fail_msg("%s: %s", cases[i][0], problem);
        assert_slice_equal(host_text(&host), cases[i][1]);
        assert_string_equal(host.text, cases[i][1]);
        assert_int_equal(host.is_address, address_parse(host_text(&host), &(struct address){{0}}));
    }
}

TEST(the_alphabet_is_strict) {
    expect_malformed("|.|..|.a|a..b|a.test..|a b|a\t|a.test\n|a/b|a\\b|u@a.test|a%2etest|*.a|a#|a?|"
                     "a:80|a,b|a\x7f|ü a|ü/a|ü%41|\xff.test|\xc0\xae");
    assert_false(parses(SLICE("a.test\0.b.test")));
    assert_false(parses(SLICE("ü.test\0.b.test")));
    assert_false(parses(SLICE("1.2.3.4\0")));
    assert_false(parses(SLICE("[::1\0]")));
}

TEST(unicode_cannot_map_to_what_ascii_may_not_say) {
    expect_malformed("a\uff0fb.test|a\uff20b.test|a\uff1a80|\u2100.test|a\u00a0b.test|\u00ad|"
                     "a\u3002\u3002b|\uff0a.test|\uff11\uff12\uff17.0.0.1|127\u30020\u30020\u30021|"
                     "a\u200db.test|a\uff0541.test");
}

TEST(a_number_is_a_plain_address_or_nothing) {
    expect_malformed("127.1|0177.0.0.1|0x7f000001|0X7F.0.0.1|2130706433|127.0.0.01|1.2.3.4.|"
                     "1.2.3.256|1.2.3.4.5|a.1|a.0x|a.0XfF|a.09.|0");
}

TEST(brackets_are_for_ipv6_alone) {
    expect_malformed("[a.test]|[1.2.3.4]|[]|[|[::1|::1]|::1|[[::1]]|[::1].|[fe80::1%eth0]|"
                     "[fe80::1%251]|[v1.a:b]");
}

// Labels of `label` letters, up to `length` in all.
static struct slice long_name(char *room, size_t length, size_t label) {
    for (size_t i = 0; i < length; i++)
        room[i] = i % (label + 1) == label ? '.' : 'a';
    return (struct slice){room, length};
}

TEST(lengths_are_bounded) {
    static char room[70000];
    assert_true(parses(long_name(room, 63, 63)));
    assert_false(parses(long_name(room, 64, 64)));
    assert_true(parses(long_name(room, 253, 63)));
    room[253] = '.';
    assert_true(parses((struct slice){room, 254}));
    assert_false(parses(long_name(room, 254, 63)));
    assert_false(parses(long_name(room, 256 + 6, 63)));
    for (size_t length = 253; length < sizeof room; length *= 2) {
        struct slice name = long_name(room, length, 20);
        room[0] = '\xc3', room[1] = '\xbc';
        assert_false(parses(name));
    }
}

TEST(a_destination_has_a_port) {
    static const char *const cases[][2] = {
        {"A.test", "a.test:80"}, {"a.test.:65535", "a.test:65535"}, {"1.2.3.4:1", "1.2.3.4:1"},
        {"[::1]", "[::1]:80"},   {"[::1]:0443", "[::1]:443"},
    };
    struct destination destination;
    const char *problem = NULL;
    char text[DESTINATION_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(destination_parse(slice_of(cases[i][0]), 80, &destination, &problem));
        assert_string_equal(destination_format(&destination, text), cases[i][1]);
    }
    assert_false(destination_parse(SLICE("a.test"), 0, &destination, &problem));
    assert_string_equal(problem, "it has no port");
}

TEST(a_port_is_digits_in_range) {
    struct slice rest = SLICE("a:|a:0|a:65536|a:65616|a:+80|a:-1|a: 80|a:80 |a:0x50|a:80:80|:80|"
                              "a:18446744073709551696|a:80@b|::1:80|[::1]80|[::1]:|[::1|[a]:80");
    for (struct slice text; slice_next(&rest, '|', &text);) {
        struct destination destination;
        const char *problem = NULL;
        if (destination_parse(text, 80, &destination, &problem) || !problem)
            fail_msg("took \"%.*s\"", SLICE_FORMAT(text));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_has_one_spelling),
        cmocka_unit_test(the_alphabet_is_strict),
        cmocka_unit_test(unicode_cannot_map_to_what_ascii_may_not_say),
        cmocka_unit_test(a_number_is_a_plain_address_or_nothing),
        cmocka_unit_test(brackets_are_for_ipv6_alone),
        cmocka_unit_test(lengths_are_bounded),
        cmocka_unit_test(a_destination_has_a_port),
        cmocka_unit_test(a_port_is_digits_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
