#include "base/json.h"
#include "unit.h"

static void check(struct slice text, const char *expected) {
    SCOPED(buffer_free) struct buffer out = {0};
    json_append_characters(&out, text);
    assert_slice_equal(buffer_slice(&out), expected);
    assert_true(buffer_length(&out) <= JSON_EXPANSION * text.length);
    assert_true(json_is_harmless(buffer_slice(&out)));
}

TEST(ordinary_text_is_only_quoted) {
    SCOPED(buffer_free) struct buffer out = {0};
    json_append_string(&out, SLICE("/é/日本/😀 \"a\\b\""));
    json_append_string(&out, slice_of(NULL));
    assert_slice_equal(buffer_slice(&out), "\"/é/日本/😀 \\\"a\\\\b\\\"\"\"\"");
}

TEST(what_a_terminal_would_obey_or_hide_is_escaped) {
    static const struct {
        char bytes[5];
        const char *escaped;
    } cases[] = {
        {"\n", "\\u000a"},
        {"\x1b", "\\u001b"},
        {"\x7f", "\\u007f"},
        {"\xc2\x85", "\\u0085"},
        {"\xc2\x9b", "\\u009b"},
        {"\xd8\x9c", "\\u061c"},
        {"\xe2\x80\x8f", "\\u200f"},
        {"\xe2\x80\xa8", "\\u2028"},
        {"\xe2\x80\xa9", "\\u2029"},
        {{'\xe2', '\x80', '\xae'}, "\\u202e"},
        {{'\xe2', '\x81', '\xa6'}, "\\u2066"},
        {"\xf3\xa0\x81\x81", "\\udb40\\udc41"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(json_is_harmless(slice_of(cases[i].bytes)));
        check(slice_of(cases[i].bytes), cases[i].escaped);
    }
    check(SLICE("a\0b"), "a\\u0000b");
}

TEST(bytes_that_are_not_utf8_stay_legible) {
    check(SLICE("\xff"), "\\\\xff");
    check(SLICE("\x80z"), "\\\\x80z");
    check(SLICE("\xc0\xaf"), "\\\\xc0\\\\xaf");                       // overlong
    check(SLICE("\xe0\x80\xaf"), "\\\\xe0\\\\x80\\\\xaf");            // overlong
    check(SLICE("\xed\xa0\x80"), "\\\\xed\\\\xa0\\\\x80");            // a surrogate
    check(SLICE("\xf4\x90\x80\x80"), "\\\\xf4\\\\x90\\\\x80\\\\x80"); // past U+10FFFF
    check(SLICE("\xe2\x82"), "\\\\xe2\\\\x82");                       // cut short
    check(SLICE("\xe2\"x"), "\\\\xe2\\\"x");                          // no quote is swallowed
    assert_false(json_is_harmless(SLICE("\xc0\xaf")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_text_is_only_quoted),
        cmocka_unit_test(what_a_terminal_would_obey_or_hide_is_escaped),
        cmocka_unit_test(bytes_that_are_not_utf8_stay_legible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
