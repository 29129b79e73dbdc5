#include <stdlib.h>

#include "base/buffer.h"
#include "dns/text.h"
#include "unit.h"

// Octal escapes, which cannot swallow the letter after them.
#define HEADER(flags, questions, additional) "ID" flags "\0" questions "\0\0\0\0\0" additional
#define QUERY HEADER("\1\0", "\1", "\0")
#define QUERY_WITH_EDNS HEADER("\1\0", "\1", "\1")
#define QUESTION "\3ApI\4test\0\0\1\0\1"
#define EDNS(version, length) "\0\0\51\20\0\0" version "\0\0\0" length

static struct dns_query query;

static struct slice reply_with(struct dns_answer answer, size_t record_limit) {
    static struct dns_reply reply;
    dns_reply_write(&query, &answer, record_limit, &reply);
    return (struct slice){reply.bytes, reply.length};
}

static struct address address_of(const char *text) {
    struct address address;
    assert_true(address_parse(slice_of(text), &address));
    return address;
}

TEST(a_reply_repeats_the_question_as_it_was_sent) {
    dns_query_read(SLICE(QUERY QUESTION), &query);
    assert_null(query.problem);
    assert_string_equal(query.name, "api.test");
    struct address address = address_of("198.18.1.2");
    struct slice reply = reply_with((struct dns_answer){.seconds = 60, .address = &address},
                                    DNS_ADDRESS_RECORD_LIMIT);
    assert_true(slice_equal(reply, SLICE("ID\205\200\0\1\0\1\0\0\0\0" QUESTION
                                         "\300\14\0\1\0\1\0\0\0\74\0\4\306\22\1\2")));
}

TEST(edns_is_answered_without_its_options) {
    dns_query_read(SLICE(QUERY_WITH_EDNS QUESTION EDNS("\0", "\6") "\0\14\0\2xx"), &query);
    assert_null(query.problem);
    assert_true(
        slice_equal(reply_with((struct dns_answer){0}, 0),
                    SLICE("ID\205\200\0\1\0\0\0\0\0\1" QUESTION "\0\0\51\4\320\0\0\0\0\0\0")));

    dns_query_read(SLICE(QUERY_WITH_EDNS QUESTION EDNS("\1", "\0")), &query);
    assert_true(
        slice_equal(reply_with((struct dns_answer){.code = query.code}, 0),
                    SLICE("ID\201\200\0\1\0\0\0\0\0\1" QUESTION "\0\0\51\4\320\1\0\0\0\0\0")));
}

TEST(a_record_that_is_too_long_is_left_for_tcp) {
    struct host name;
    const char *problem;
    assert_true(host_parse(SLICE("a-long-name.test"), &name, &problem));
    dns_query_read(SLICE(QUERY QUESTION), &query);
    struct dns_answer answer = {.name = &name};
    assert_true(slice_equal(reply_with(answer, DNS_ADDRESS_RECORD_LIMIT),
                            SLICE("ID\207\200\0\1\0\0\0\0\0\0" QUESTION)));
    assert_true(
        slice_ends_with(reply_with(answer, DNS_REPLY_LIMIT), SLICE("\0\22\13a-long-name\4test\0")));
}

TEST(each_fault_has_its_code) {
    static const struct {
        struct slice message;
        enum dns_code code;
        const char *problem;
    } cases[] = {
        {SLICE_INIT(HEADER("\1\0", "\0", "\0")), DNS_FORMERR, "exactly one"},
        {SLICE_INIT(HEADER("\1\0", "\2", "\0") QUESTION QUESTION), DNS_FORMERR, "exactly one"},
        {SLICE_INIT(HEADER("\50\0", "\1", "\0") QUESTION), DNS_NOTIMP, "plain query"},
        {SLICE_INIT("ID\1\0\0\1\0\1\0\0\0\0" QUESTION), DNS_FORMERR, "no record but"},
        {SLICE_INIT("ID\1\0\0\1\0\0\0\1\0\0" QUESTION), DNS_FORMERR, "no record but"},
        {SLICE_INIT(HEADER("\1\0", "\1", "\2") QUESTION EDNS("\0", "\0") EDNS("\0", "\0")),
         DNS_FORMERR, "no record but"},
        {SLICE_INIT(QUERY "\300\14\0\1\0\1"), DNS_FORMERR, "compressed"},
        {SLICE_INIT(QUERY "\1a\300\14\0\1\0\1"), DNS_FORMERR, "compressed"},
        {SLICE_INIT(QUERY "\100a\0\0\1\0\1"), DNS_FORMERR, "63 bytes"},
        {SLICE_INIT(QUERY "\77a\0\0\1\0\1"), DNS_FORMERR, "cut short"},
        {SLICE_INIT(QUERY QUESTION "x"), DNS_FORMERR, "after the end"},
        {SLICE_INIT(QUERY "\1a\0\0\20\0\3"), DNS_NOTIMP, "class IN"},
        {SLICE_INIT(QUERY_WITH_EDNS QUESTION EDNS("\0", "\1")), DNS_FORMERR, "whole EDNS"},
        {SLICE_INIT(QUERY_WITH_EDNS QUESTION "\0\0\372\0\377\0\0\0\0\0\0"), DNS_FORMERR, "EDNS"},
        {SLICE_INIT(QUERY_WITH_EDNS QUESTION EDNS("\1", "\0")), DNS_BADVERS, "version 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        dns_query_read(cases[i].message, &query);
        if (!query.wants_reply || query.code != cases[i].code ||
            !strstr(query.problem, cases[i].problem))
            fail_msg("case %zu gave %d: %s", i, query.code, query.problem);
    }
}

TEST(a_response_or_a_scrap_wants_no_reply) {
    dns_query_read(SLICE(HEADER("\201\0", "\1", "\0") QUESTION), &query);
    assert_false(query.wants_reply);
    assert_string_equal(query.name, "api.test");
    dns_query_read(slice_first(SLICE(QUERY), DNS_HEADER_SIZE - 1), &query);
    assert_false(query.wants_reply);
    assert_non_null(query.problem);
}

TEST(a_name_is_spelled_in_one_way) {
    dns_query_read(SLICE(QUERY "\3a.b\5_\0\\\377-\0\0\1\0\1"), &query);
    assert_string_equal(query.name, "a\\046b._\\000\\092\\255-");
    dns_query_read(SLICE(QUERY "\0\0\2\0\1"), &query);
    assert_string_equal(query.name, ".");
}

static void read_long_name(size_t last_label) {
    SCOPED(buffer_free) struct buffer message = {0};
    const size_t labels[] = {63, 63, 63, last_label};
    buffer_append(&message, SLICE(QUERY));
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        buffer_format(&message, "%c%*s", (char)labels[i], (int)labels[i], "");
    buffer_append(&message, SLICE("\0\0\1\0\1"));
    dns_query_read(buffer_slice(&message), &query);
}

TEST(a_name_has_at_most_255_bytes_however_they_are_escaped) {
    read_long_name(61);
    assert_null(query.problem);
    assert_int_equal(strlen(query.name), 4 * 250 + 3);
    read_long_name(62);
    assert_string_equal(query.problem, "the name has more than 255 bytes");
}

// Each copy has a block of its own, so that the sanitizer sees a read past its end.
static void check_damaged(struct slice whole, size_t length, size_t at, char value) {
    char *message = malloc(length);
    assert_non_null(message);
    memcpy(message, whole.data, length);
    message[at] = value;
    dns_query_read((struct slice){message, length}, &query);
    assert_true(query.problem || length == whole.length);
    if (query.wants_reply)
        assert_in_range(reply_with((struct dns_answer){.code = query.code}, 0).length,
                        DNS_HEADER_SIZE, length);
    free(message);
}

TEST(no_damage_makes_a_refusal_longer_than_its_query) {
    const struct slice whole = SLICE(QUERY_WITH_EDNS QUESTION EDNS("\0", "\0"));
    for (size_t length = 1; length < whole.length; length++)
        check_damaged(whole, length, 0, 'I');
    for (size_t at = 0; at < whole.length; at++)
        for (int value = 0; value <= UINT8_MAX; value++)
            check_damaged(whole, whole.length, at, (char)value);
}

TEST(a_reverse_name_spells_a_whole_address) {
    struct address address;
    char text[ADDRESS_TEXT_SIZE];
    assert_true(dns_reverse_parse(SLICE("2.1.18.198.in-addr.arpa"), &address));
    assert_string_equal(address_format(&address, text), "198.18.1.2");
    assert_true(dns_reverse_parse(
        SLICE("b.a.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.2.0.0.0.1.0.0.2.ip6.arpa"),
        &address));
    assert_string_equal(address_format(&address, text), "2001:2::ab");
    const char *bad[] = {"1.18.198.in-addr.arpa",     "3.2.1.18.198.in-addr.arpa",
                         "256.1.18.198.in-addr.arpa", "2.1.18.198.in-addr.arpa.test",
                         "2.1.18.198.ip6.arpa",       "api.test"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(dns_reverse_parse(slice_of(bad[i]), &address));
}

TEST(every_type_has_a_name) {
    char text[DNS_TYPE_TEXT_SIZE];
    assert_string_equal(dns_type_format(65, text), "HTTPS");
    assert_string_equal(dns_type_format(65535, text), "TYPE65535");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_repeats_the_question_as_it_was_sent),
        cmocka_unit_test(edns_is_answered_without_its_options),
        cmocka_unit_test(a_record_that_is_too_long_is_left_for_tcp),
        cmocka_unit_test(each_fault_has_its_code),
        cmocka_unit_test(a_response_or_a_scrap_wants_no_reply),
        cmocka_unit_test(a_name_is_spelled_in_one_way),
        cmocka_unit_test(a_name_has_at_most_255_bytes_however_they_are_escaped),
        cmocka_unit_test(no_damage_makes_a_refusal_longer_than_its_query),
        cmocka_unit_test(a_reverse_name_spells_a_whole_address),
        cmocka_unit_test(every_type_has_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
