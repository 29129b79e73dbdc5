#include "socks/server.h"
#include "unit.h"

#define CONNECT "\5\1\0"
#define PORT_443 "\x01\xbb"

typedef enum socks_parse parser(struct slice received, struct socks_message *message);

static struct buffer received;

static int free_received(void **state __attribute__((unused))) {
    buffer_free(&received);
    buffer_pool_free();
    return 0;
}

// Wherever the bytes are split, and whatever follows them, they are the one message.
static struct socks_message parse_whole(parser *parse, struct slice bytes) {
    struct socks_message message;
    for (size_t length = 0; length < bytes.length; length++)
        assert_int_equal(parse(slice_first(bytes, length), &message), SOCKS_INCOMPLETE);
    assert_int_equal(parse(bytes, &message), SOCKS_COMPLETE);
    buffer_free(&received);
    buffer_append(&received, bytes);
    buffer_append(&received, SLICE("more"));
    assert_int_equal(parse(buffer_slice(&received), &message), SOCKS_COMPLETE);
    assert_int_equal(message.length, bytes.length);
    return message;
}

static struct socks_message parse_name(struct slice name) {
    SCOPED(buffer_free) struct buffer request = {0};
    buffer_append(&request, SLICE(CONNECT "\3"));
    buffer_append_byte(&request, (char)name.length);
    buffer_append(&request, name);
    buffer_append(&request, SLICE(PORT_443));
    return parse_whole(socks_parse_request, buffer_slice(&request));
}

static void assert_destination(struct socks_message message, const char *expected) {
    char text[DESTINATION_TEXT_SIZE];
    assert_null(message.problem);
    assert_string_equal(destination_format(&message.destination, text), expected);
}

TEST(a_greeting_and_a_login_are_read) {
    assert_slice_equal(parse_whole(socks_parse_greeting, SLICE("\5\2\1\2")).methods, "\1\2");
    struct socks_message login = parse_whole(socks_parse_login, SLICE("\1\2me\3pwd"));
    assert_slice_equal(login.user, "me");
    assert_slice_equal(login.password, "pwd");
    assert_slice_equal(parse_whole(socks_parse_login, SLICE("\1\0\0")).password, "");
}

TEST(counts_are_unsigned) {
    char login[3 + 2 * UINT8_MAX];
    memset(login, UINT8_MAX, sizeof login);
    login[0] = SOCKS_LOGIN_VERSION;
    struct socks_message message =
        parse_whole(socks_parse_login, (struct slice){login, sizeof login});
    assert_int_equal(message.user.length, UINT8_MAX);
    assert_int_equal(message.password.length, UINT8_MAX);
}

TEST(an_address_has_one_spelling_however_it_came) {
    assert_destination(parse_whole(socks_parse_request, SLICE(CONNECT "\1\xc0\0\2\1\xff\xff")),
                       "192.0.2.1:65535");
    assert_destination(parse_whole(socks_parse_request,
                                   SLICE(CONNECT "\4\xfd\0\0\0\0\0\0\0\0\0\0\0\0\0\0\7" PORT_443)),
                       "[fd00::7]:443");
    assert_destination(
        parse_whole(socks_parse_request,
                    SLICE(CONNECT "\4\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\0\2\1" PORT_443)),
        "192.0.2.1:443");
    assert_destination(parse_name(SLICE("192.0.2.1")), "192.0.2.1:443");
    assert_destination(parse_name(SLICE("::ffff:192.0.2.1")), "192.0.2.1:443");
    assert_destination(parse_name(SLICE("FD00:0::7")), "[fd00::7]:443");
    assert_destination(parse_name(SLICE("[fd00::7]")), "[fd00::7]:443");
    assert_destination(parse_name(SLICE("fd00::7:80")), "[fd00::7:80]:443");
}

TEST(a_name_goes_through_the_host_parser) {
    assert_destination(parse_name(SLICE("API.Test.")), "api.test:443");
    assert_destination(parse_name(SLICE("bücher.test")), "xn--bcher-kva.test:443");
    static const struct slice bad[] = {
        SLICE_INIT(""),          SLICE_INIT("a.test:80"),   SLICE_INIT("a.test\0.b.test"),
        SLICE_INIT("[a.test]"),  SLICE_INIT("[::1]:80"),    SLICE_INIT("::1\0"),
        SLICE_INIT("fe80::1%1"), SLICE_INIT("me@a.test"),   SLICE_INIT("127.1"),
        SLICE_INIT("a.test/x"),  SLICE_INIT("a.test\r\nX"), SLICE_INIT("[192.0.2.1]"),
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_non_null(parse_name(bad[i]).problem);
    assert_non_null(parse_whole(socks_parse_request, SLICE(CONNECT "\3\1a\0\0")).problem);
}

TEST(what_is_malformed_is_known_at_once) {
    static const struct {
        parser *parse;
        struct slice bytes;
        enum socks_reply reply;
    } cases[] = {
        {socks_parse_greeting, SLICE_INIT("\4"), SOCKS_GENERAL_FAILURE},
        {socks_parse_greeting, SLICE_INIT("\5\0"), SOCKS_GENERAL_FAILURE},
        {socks_parse_login, SLICE_INIT("\5"), SOCKS_GENERAL_FAILURE},
        {socks_parse_request, SLICE_INIT("\4"), SOCKS_GENERAL_FAILURE},
        {socks_parse_request, SLICE_INIT("\5\1\1\1"), SOCKS_GENERAL_FAILURE},
        {socks_parse_request, SLICE_INIT("\5\2\0\1"), SOCKS_COMMAND_NOT_SUPPORTED},
        {socks_parse_request, SLICE_INIT("\5\3\0\1"), SOCKS_COMMAND_NOT_SUPPORTED},
        {socks_parse_request, SLICE_INIT(CONNECT "\2"), SOCKS_ADDRESS_NOT_SUPPORTED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct socks_message message;
        assert_int_equal(cases[i].parse(cases[i].bytes, &message), SOCKS_MALFORMED);
        assert_int_equal(message.reply, cases[i].reply);
        assert_non_null(message.problem);
    }
}

TEST(each_refusal_has_its_nearest_reply) {
    assert_int_equal(socks_reply_for(REASON_NOT_ALLOWED), 2);
    assert_int_equal(socks_reply_for(REASON_RATE_LIMITED), 2);
    assert_int_equal(socks_reply_for(REASON_DNS_FAILED), 4);
    assert_int_equal(socks_reply_for(REASON_CONNECT_FAILED), 5);
    assert_int_equal(socks_reply_for(REASON_TIMEOUT), 6);
    assert_int_equal(socks_reply_for(REASON_BAD_REQUEST), 1);
    assert_int_equal(socks_reply_for(REASON_AUDIT_UNAVAILABLE), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_greeting_and_a_login_are_read),
        cmocka_unit_test(counts_are_unsigned),
        cmocka_unit_test(an_address_has_one_spelling_however_it_came),
        cmocka_unit_test(a_name_goes_through_the_host_parser),
        cmocka_unit_test(what_is_malformed_is_known_at_once),
        cmocka_unit_test(each_refusal_has_its_nearest_reply),
    };
    return cmocka_run_group_tests(tests, NULL, free_received);
}
