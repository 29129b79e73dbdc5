#include "unit.h"

#include <netinet/in.h>

#include "base/address.h"

static struct address address_of(const char *text) {
    struct address address;
    if (!address_parse(slice_of(text), &address))
        fail_msg("%s is not an address", text);
    return address;
}

static struct address_range range_of(const char *text) {
    struct address_range range;
    const char *problem = NULL;
    if (!address_range_parse(slice_of(text), &range, &problem))
        fail_msg("%s: %s", text, problem);
    return range;
}

static void expect_class(enum address_class wanted, const char *addresses) {
    struct slice rest = slice_of(addresses), text;
    while (slice_next(&rest, ' ', &text)) {
        struct address address;
        if (!address_parse(text, &address) || address_classify(&address) != wanted)
            fail_msg("%.*s is not of class %d", SLICE_FORMAT(text), wanted);
    }
}

TEST(an_address_has_one_spelling) {
    static const char *const cases[][2] = {
        {"0.0.0.0", "0.0.0.0"},         {"255.100.10.9", "255.100.10.9"},
        {"::ffff:7f00:1", "127.0.0.1"}, {"::FFFF:1.2.3.4", "1.2.3.4"},
        {"0:0:0:0:0:0:0:1", "::1"},     {"2001:DB8:0:0::01", "2001:db8::1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address = address_of(cases[i][0]);
        char text[ADDRESS_TEXT_SIZE];
        assert_string_equal(address_format(&address, text), cases[i][1]);
    }
}

TEST(other_spellings_are_not_addresses) {
    static const char *const cases[] = {
        "",          "127.1",     "0177.0.0.1", "0x7f000001", "2130706433",      "1.2.3.4.",
        "1.2.3.256", "1.2.3.4.5", " 1.2.3.4",   "1.2.3.4 ",   "1.2.3.04",        "[::1]",
        "fe80::1%1", ":::",       "1::2::3",    "1.2.3.4:80", "::ffff:01.2.3.4", "1.2.3.+4",
    };
    struct address address;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (address_parse(slice_of(cases[i]), &address))
            fail_msg("took %s", cases[i]);
    assert_false(address_parse(SLICE("1.2.3.4\0x"), &address));
    assert_false(
        address_parse(SLICE("0000:0000:0000:0000:0000:0000:0000:0000:0000:0001"), &address));
}

TEST(public_addresses_start_right_beside_the_special_ranges) {
    expect_class(ADDRESS_PUBLIC,
                 "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 "
                 "128.0.0.0 168.63.129.17 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 "
                 "192.0.1.0 192.0.3.0 192.88.100.0 192.167.255.255 192.169.0.0 198.17.255.255 "
                 "198.20.0.0 198.51.101.0 203.0.114.0 223.255.255.255 ::ffff:8.8.8.8 2000::1 "
                 "2001:200:: 2001:db9:: 2003:: 2606:4700::1111 3fff:1000::");
}

TEST(special_ranges_are_not_public) {
    expect_class(ADDRESS_PRIVATE,
                 "10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255 "
                 "169.254.1.2 172.16.0.0 172.31.255.255 192.0.0.9 192.0.2.1 192.88.99.1 "
                 "192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 240.0.0.0 "
                 "255.255.255.254 ::1 ::ffff:7f00:1 ::ffff:10.0.0.1 100::1 1fff:ffff:: 2001:2::1 "
                 "2001:1ff:: 2001:db8::1 3fff:fff:: 4000:: 5f00::1 8000:: fc00::1 fe80::1 fec0::1");
}

TEST(what_embeds_ipv4_is_never_public) {
    expect_class(ADDRESS_PRIVATE, "64:ff9b::a00:1 64:ff9b::8.8.8.8 64:ff9b:1::8.8.8.8 2002:a00:1:: "
                                  "2002:808:808::1 ::8.8.8.8 ::127.0.0.1 ::ffff:0:8.8.8.8 "
                                  "2001:0:808:808::f7f7:f7f7");
}

TEST(metadata_and_what_is_no_host_are_forbidden) {
    expect_class(ADDRESS_FORBIDDEN,
                 "0.0.0.0 0.255.255.255 :: ::ffff:0.0.0.0 224.0.0.1 239.255.255.255 ff02::1 "
                 "255.255.255.255 169.254.169.254 169.254.169.252 169.254.170.2 169.254.170.23 "
                 "169.254.0.23 169.254.42.42 100.96.0.96 100.100.100.200 168.63.129.16 "
                 "192.0.0.192 fd00:ec2::254 fd00:ec2::23 fd20:ce::254 fd00:c1::a9fe:a9fe "
                 "fd00:42::42 fd00:100::100:200 fd00:a9fe:a9fe::1 fe80::a9fe:a9fe");
}

TEST(what_embeds_a_forbidden_address_is_forbidden) {
    expect_class(ADDRESS_FORBIDDEN,
                 "::ffff:169.254.169.254 ::169.254.169.254 ::ffff:0:a9fe:a9fe 64:ff9b::a9fe:a9fe "
                 "64:ff9b:1::a9fe:a9fe 64:ff9b::100.100.100.200 64:ff9b:: 2002:a9fe:a9fe::1 "
                 "2002:e000:1:: 2001:0:a9fe:a9fe::f7f7:f7f7 2001:0:808:808::5601:5601");
}

TEST(a_range_contains_its_own_family_and_catches_what_embeds_it) {
    static const struct {
        const char *range, *address;
        bool contains, catches;
    } cases[] = {
        {"10.0.0.0/23", "10.0.1.255", true, true},
        {"10.0.0.0/23", "10.0.2.0", false, false},
        {"10.0.0.1", "::ffff:a00:1", true, true},
        {"10.0.0.1", "10.0.0.0", false, false},
        {"::ffff:10.0.0.0/104", "10.9.9.9", true, true},
        {"0.0.0.0/0", "8.8.8.8", true, true},
        {"0.0.0.0/0", "::1", false, false},
        {"::/0", "::1", true, true},
        {"::/0", "8.8.8.8", false, false},
        {"fc00::/7", "fdff::1", true, true},
        {"fc00::/7", "fe00::", false, false},
        {"fd00::/64", "fd00::ffff:0:0:0", true, true},
        {"fd00::/64", "fd00:0:0:1::", false, false},
        {"fd00::/65", "fd00::8000:0:0:0", false, false},
        {"10.0.0.0/8", "64:ff9b::a00:1", false, true},
        {"10.0.0.0/8", "64:ff9b::b00:1", false, false},
        {"10.0.0.0/8", "2002:a00:1::5", false, true},
        {"10.0.0.0/8", "::10.0.0.1", false, true},
        {"10.0.0.1", "2001:0:808:808::f5ff:fffe", false, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address_range range = range_of(cases[i].range);
        struct address address = address_of(cases[i].address);
        if (address_range_contains(&range, &address) != cases[i].contains ||
            address_range_catches(&range, &address) != cases[i].catches)
            fail_msg("%s and %s", cases[i].range, cases[i].address);
    }
}

TEST(a_bad_range_says_why) {
    static const char *const cases[][2] = {
        {"10.0.0.1/24", "host bits"}, {"fd00::1/8", "host bits"}, {"10.0.0.0/33", "0 to 32"},
        {"10.0.0.0/", "0 to 32"},     {"10.0.0.0/-1", "0 to 32"}, {"::/129", "0 to 128"},
        {"10/8", "not an IP"},        {"a.test", "not an IP"},    {"", "not an IP"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address_range range;
        const char *problem = NULL;
        assert_false(address_range_parse(slice_of(cases[i][0]), &range, &problem));
        assert_non_null(strstr(problem, cases[i][1]));
    }
}

TEST(an_endpoint_survives_text_and_sockets) {
    static const char *const cases[] = {"1.2.3.4:0", "255.255.255.255:65535", "[::1]:80",
                                        "[1111:2222:3333:4444:5555:6666:7777:8888]:65535"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct endpoint endpoint, back;
        struct sockaddr_storage socket;
        char text[ENDPOINT_TEXT_SIZE];
        assert_true(endpoint_parse(slice_of(cases[i]), &endpoint));
        bool is_v6 = cases[i][0] == '[';
        assert_int_equal(endpoint_to_socket(&endpoint, &socket),
                         is_v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in));
        assert_true(endpoint_from_socket((struct sockaddr *)&socket, &back));
        assert_string_equal(endpoint_format(&back, text), cases[i]);
    }
}

TEST(other_things_are_not_endpoints) {
    static const char *const cases[] = {"",       "1.2.3.4", "1.2.3.4:", "1.2.3.4:65536", ":80",
                                        "::1:80", "[::1]",   "[::1]80",  "[1.2.3.4]:80",  "a:80"};
    struct endpoint endpoint;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_false(endpoint_parse(slice_of(cases[i]), &endpoint));
    assert_false(endpoint_from_socket(&(struct sockaddr){.sa_family = AF_UNIX}, &endpoint));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_has_one_spelling),
        cmocka_unit_test(other_spellings_are_not_addresses),
        cmocka_unit_test(public_addresses_start_right_beside_the_special_ranges),
        cmocka_unit_test(special_ranges_are_not_public),
        cmocka_unit_test(what_embeds_ipv4_is_never_public),
        cmocka_unit_test(metadata_and_what_is_no_host_are_forbidden),
        cmocka_unit_test(what_embeds_a_forbidden_address_is_forbidden),
        cmocka_unit_test(a_range_contains_its_own_family_and_catches_what_embeds_it),
        cmocka_unit_test(a_bad_range_says_why),
        cmocka_unit_test(an_endpoint_survives_text_and_sockets),
        cmocka_unit_test(other_things_are_not_endpoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
