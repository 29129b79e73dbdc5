#include "unit.h"

#include "http/host_pattern.h"

static struct host_pattern pattern_of(struct arena *arena, const char *text) {
    struct host_pattern pattern;
    struct error error;
    if (!host_pattern_parse(slice_of(text), PORTS_WEB, arena, &pattern, &error))
        fail_msg("%s", error.message);
    return pattern;
}

static void expect_matches(const char *text, const char *destinations, bool wanted) {
    SCOPED(arena_free) struct arena arena = {0};
    struct host_pattern pattern = pattern_of(&arena, text);
    for (struct slice rest = slice_of(destinations), one; slice_next(&rest, ' ', &one);) {
        struct destination destination;
        const char *problem = NULL;
        assert_true(destination_parse(one, 443, &destination, &problem));
        if (host_pattern_matches(&pattern, &destination) != wanted)
            fail_msg("%s and %.*s", text, SLICE_FORMAT(one));
    }
}

TEST(patterns_match_whole_labels_and_their_ports) {
    static const char *const cases[][3] = {
        {"Good.Test.", "good.test GOOD.test.:80", "notgood.test a.good.test good.test:8443"},
        {"*.a.test", "b.a.test c.b.a.test", "a.test ba.test b.a.test.evil b.a.test:22"},
        {"*.bücher.test:*", "a.xn--bcher-kva.test:1", "a.bucher.test"},
        {"xn--bcher-kva.test:22", "bücher.test:22", "bücher.test"},
        {"*", "a.test 1.2.3.4 [::1]:80", "a.test:81"},
        {"*:*", "a.test:81", ""},
        {"*:22", "a.test:22", "a.test"},
        {"1.2.3.4", "1.2.3.4 [::ffff:1.2.3.4]", "1.2.3.5 1.2.3.4.test [64:ff9b::1.2.3.4]"},
        {"10.0.0.0/8", "10.1.2.3", "11.0.0.0 10.1.2.3:22"},
        {"10.0.0.0/8:22", "10.1.2.3:22", "10.1.2.3"},
        {"::1", "[::1]", "[::2] [::1]:1"},
        {"[::1]", "[0::1]", "[::2]"},
        {"[::1]:*", "[::1]:1", "[::2]:1"},
        {"fd00::/8", "[fd12::1]", "[fc00::1]"},
        {"[fd00::]/8", "[fd12::1]", "[fc00::1]"},
        {"fd00::/8:22", "[fd12::1]:22", "[fd12::1]"},
        {"[fd00::/8]:22", "[fd12::1]:22", "[fd12::1]"},
        {"[fd00::]/8:22", "[fd12::1]:22", "[fd12::1]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_matches(cases[i][0], cases[i][1], true);
        expect_matches(cases[i][0], cases[i][2], false);
    }
}

TEST(a_bad_pattern_shows_the_fix) {
    static const char *const cases[][2] = {
        {"https://a.com/", "write \"a.com\""},
        {"https://user:word@a.com:8443/v1?x", "write \"a.com:8443\""},
        {"git@a.com", "write \"a.com\""},
        {"a.com/v1", "write \"a.com\""},
        {"a.com:8443/v1", "write \"a.com:8443\""},
        {".a.com", "write \"*.a.com\""},
        {"a.*.com", "\"*.example.com\""},
        {"api-*.b.com", "\"*.b.com\""},
        {"**.b.com", "\"*.b.com\""},
        {"*.*.b.com", "\"*.b.com\""},
        {"10.0.*.*", "CIDR"},
        {"*.1.2.3.4", "CIDR"},
        {"a.com, b.com", "list"},
        {"10.0.0.1/24", "host bits"},
        {"10.0.0.0/33", "0 to 32"},
        {"10.0.0.0:443/8", "10.0.0.0/24:443"},
        {"10/8", "10.0.0.0/24"},
        {"::1:*", "[fd00::1]:443"},
        {"fe80::1%eth0", "zone"},
        {"[a.com]", "brackets"},
        {"[::1", "brackets"},
        {"[::1]443", "brackets"},
        {"a.com:", "1 to 65535"},
        {"a.com:0", "1 to 65535"},
        {"a.com:80-90", "every port"},
        {"127.1", "four plain"},
        {"", "empty"},
        {"*.", "empty"},
        {"a\x1b[0m", "control character"},
    };
    SCOPED(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct host_pattern pattern;
        struct error error = {""};
        if (host_pattern_parse(slice_of(cases[i][0]), PORTS_WEB, &arena, &pattern, &error) ||
            !strstr(error.message, cases[i][1]) || strstr(error.message, "word"))
            fail_msg("%s: \"%s\"", cases[i][0], error.message);
    }
}

TEST(one_pattern_covers_another) {
    static const struct {
        const char *outer, *inner;
        bool covers;
    } cases[] = {
        {"a.test", "a.test:443", true},      {"a.test:443", "a.test", false},
        {"a.test", "a.test:*", false},       {"a.test:*", "a.test", true},
        {"a.test:1", "a.test:2", false},     {"*.a.test", "b.a.test", true},
        {"*.a.test", "a.test", false},       {"*.a.test", "*.a.test", true},
        {"*.a.test", "*.b.a.test", true},    {"*.a.test", "*.ba.test", false},
        {"a.test", "*.a.test", false},       {"*", "*.a.test", true},
        {"*", "10.0.0.0/8", true},           {"*.test", "*", false},
        {"10.0.0.0/8", "10.1.0.0/16", true}, {"10.0.0.0/16", "10.0.0.0/8", false},
        {"::/0", "10.0.0.0/8", false},       {"*", "*", true},
    };
    SCOPED(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct host_pattern outer = pattern_of(&arena, cases[i].outer);
        struct host_pattern inner = pattern_of(&arena, cases[i].inner);
        if (host_pattern_covers(&outer, &inner) != cases[i].covers)
            fail_msg("%s and %s", cases[i].outer, cases[i].inner);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_whole_labels_and_their_ports),
        cmocka_unit_test(a_bad_pattern_shows_the_fix),
        cmocka_unit_test(one_pattern_covers_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
