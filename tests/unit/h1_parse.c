#include "h1/body.h"
#include "h1/write.h"
#include "unit.h"

// Shows the scanner one more byte at a time if `slowly`, as a slow sender would.
static struct h1_message parse(enum h1_section section, struct slice text, bool slowly,
                               struct arena *arena) {
    struct h1_scan scan = {0};
    size_t shown = slowly ? 0 : text.length;
    while (!h1_scan(&scan, section, slice_first(text, shown), &limits_default))
        assert_true(shown++ < text.length);
    struct h1_message message;
    h1_parse(&scan, section, text, arena, &message);
    return message;
}

TEST(a_request_is_spelled_out_again_however_it_arrived) {
    for (int slowly = 0; slowly < 2; slowly++) {
        SCOPED(arena_free) struct arena arena = {0};
        SCOPED(buffer_free) struct buffer out = {0};
        struct h1_message message =
            parse(H1_REQUEST,
                  SLICE("PUT http://a.test?q HTTP/1.0\r\nX:\t1 \r\ncontent-length: 007\r\n"
                        "Connection: keep-alive,y\r\nY: 2\r\nHost: A.test\r\n\r\nnext"),
                  slowly, &arena);
        assert_int_equal(message.fault.reason, REASON_NONE);
        assert_true(message.head.version == HTTP_1_0 && message.persistent);
        assert_slice_equal(message.head.host, "A.test");
        h1_write_request(&out, &message.head, message.framing, H1_SAY_NOTHING);
        assert_slice_equal(buffer_slice(&out),
                           "PUT /?q HTTP/1.1\r\nHost: a.test\r\nX: 1\r\nContent-Length: 7\r\n\r\n");
    }
}

TEST(a_refused_request_still_shows_its_login) {
    SCOPED(arena_free) struct arena arena = {0};
    struct h1_message message = parse(
        H1_REQUEST, SLICE("GET / HTTP/1.1\r\nbad\r\nProxy-Authorization: x\r\n\r\n"), true, &arena);
    assert_int_equal(message.fault.reason, REASON_BAD_REQUEST);
    assert_non_null(head_find(&message.head, SLICE("proxy-authorization")));
}

TEST(a_status_line_needs_no_phrase) {
    SCOPED(arena_free) struct arena arena = {0};
    struct h1_message message = parse(H1_RESPONSE, SLICE("HTTP/1.1 200\r\n\r\n"), true, &arena);
    assert_int_equal(message.fault.reason, REASON_NONE);
    assert_int_equal(message.head.status, 200);
    assert_int_equal(message.framing, H1_UNTIL_CLOSE);
}

TEST(no_control_character_gets_into_a_head) {
    static const char original[] = "GET /a HTTP/1.1\r\nHost: b\r\nName: value\r\n\r\n";
    for (size_t at = 0; at < sizeof original - 1 - 2; at++) {
        for (int c = 0; c < ' '; c++) {
            char text[sizeof original];
            memcpy(text, original, sizeof text);
            if (c == '\t' || c == text[at])
                continue;
            text[at] = (char)c;
            SCOPED(arena_free) struct arena arena = {0};
            struct h1_scan scan = {0};
            struct slice received = {text, sizeof text - 1};
            struct h1_message message;
            if (!h1_scan(&scan, H1_REQUEST, received, &limits_default))
                continue; // its end was damaged, so it is never whole
            h1_parse(&scan, H1_REQUEST, received, &arena, &message);
            assert_int_equal(message.fault.reason, REASON_BAD_REQUEST);
        }
    }
}

TEST(chunks_give_the_same_data_at_every_split_and_for_any_room) {
    struct slice text = SLICE("3 ;a=b\r\nabc\r\n00A\r\n0123456789\r\n0\r\n");
    for (size_t split = 0; split <= text.length; split++) {
        for (size_t room = 1; room < 12; room++) {
            SCOPED(buffer_free) struct buffer out = {0};
            struct h1_body body;
            h1_body_start(&body, H1_CHUNKED, 0);
            for (size_t used = 0, shown = split; body.state != H1_BODY_TRAILERS;) {
                struct slice data;
                size_t step =
                    h1_body_read(&body, slice_after(slice_first(text, shown), used), room, &data);
                assert_true(data.length <= room && (step || shown < text.length));
                buffer_append(&out, data);
                used += step;
                shown = step ? shown : text.length;
            }
            assert_slice_equal(buffer_slice(&out), "abc0123456789");
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_spelled_out_again_however_it_arrived),
        cmocka_unit_test(a_refused_request_still_shows_its_login),
        cmocka_unit_test(a_status_line_needs_no_phrase),
        cmocka_unit_test(no_control_character_gets_into_a_head),
        cmocka_unit_test(chunks_give_the_same_data_at_every_split_and_for_any_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
