#include "unit.h"

#include "base/buffer.h"
#include "http/path.h"

static struct path path_of(struct arena *arena, struct slice text) {
    struct path path;
    const char *problem = NULL;
    assert_true(path_parse(text, arena, &path, &problem));
    assert_ptr_equal(path.original.data, text.data);
    assert_int_equal(path.original.length, text.length);
    return path;
}

// Whether an allow with this pattern would pass the path, or a deny would stop it.
static bool applies(bool is_deny, const char *pattern_text, struct slice path_text) {
    SCOPED(arena_free) struct arena arena = {0};
    struct path_pattern pattern;
    struct error error;
    if (!path_pattern_parse(slice_of(pattern_text), &arena, &pattern, &error))
        fail_msg("%s", error.message);
    struct path path = path_of(&arena, path_text);
    size_t count = 0;
    for (size_t i = 0; i < path.reading_count; i++)
        count += (is_deny ? path_pattern_catches : path_pattern_matches)(&pattern, &path, i);
    return is_deny ? count > 0 : count == path.reading_count;
}

static void expect(bool is_deny, const char *pattern, const char *paths, bool wanted) {
    for (struct slice rest = slice_of(paths), path; slice_next(&rest, ' ', &path);)
        if (applies(is_deny, pattern, path) != wanted)
            fail_msg("%s %s and %.*s", is_deny ? "deny" : "allow", pattern, SLICE_FORMAT(path));
}

static void expect_allow(const char *pattern, const char *passed, const char *refused) {
    expect(false, pattern, passed, true);
    expect(false, pattern, refused, false);
}

static void expect_deny(const char *pattern, const char *stopped, const char *passed) {
    expect(true, pattern, stopped, true);
    expect(true, pattern, passed, false);
}

TEST(an_ordinary_path_takes_no_memory) {
    struct slice rest =
        SLICE("/ /v1/chat/completions /a/ /.well-known/x /a..b/.../c /@a:b=c,d+e *");
    for (struct slice text; slice_next(&rest, ' ', &text);) {
        struct arena arena = {0};
        assert_int_equal(path_of(&arena, text).reading_count, 1);
        assert_null(arena.blocks);
    }
}

TEST(a_path_starts_with_a_slash) {
    struct arena arena = {0};
    struct path path;
    const char *problem = NULL;
    assert_false(path_parse(SLICE(""), &arena, &path, &problem));
    assert_false(path_parse(SLICE("*/a"), &arena, &path, &problem));
    assert_non_null(problem);
}

TEST(wildcards) {
    expect_allow("/v1/models", "/v1/models /v1/%6dodels", "/v1/models/ /V1/models /v1/models/a *");
    expect_allow("/pub/**", "/pub /pub/ /pub/a/b /%70ub/a", "/public / /Pub/a /x/pub/a");
    expect_allow("/o/*", "/o/a /o/ /o/a%20b /o/100%25 /o/50%", "/o /o/a/ /o/a/b");
    expect_allow("/a/**/b", "/a/b /a/x/y/b", "/a/xb /ab");
    expect_allow("/**.json", "/a.json /a/b%2Ejson", "/a.jsonp");
    expect_allow("/caf%C3%A9/a%20b", "/café/a%20b /caf%c3%a9/a%20b", "/cafe/a%20b");
}

TEST(an_allow_needs_every_reading) {
    expect_allow("/pub/**", "/pub/a/../b /pub/./a /pub//a /pub/a;v=1 /pub/a%5Cb /pub/a%00 /pub/...",
                 "/pub/../x /pub/%2e%2e/x /pub/.%2E/x /pub/.. /pub/a/../../x /x/../pub/a "
                 "/pub/..%2fx /pub/%2e%2e%2fx /pub/..\\x /pub/..%5cx /pub/a\\..\\..\\x "
                 "/pub/..;/x /pub/..;a=b/x /pub/%2e%2e%3b/x /pub/;/../x /pub//../x /pub/.//../x "
                 "/pub/%252e%252e/x /pub/..%252fx /pub/%25252e%25252e/x /pub/%%32e%%32e/x "
                 "/pub/..%00/x /pub/.%09./x /pub/..%3f/x /pub/..#/x /pub/%c0%ae%c0%ae/x "
                 "/pub/..%c0%afx /pub/%u002e%u002e/x /pub%2fa /pub\\a //pub/a /pub;a/b "
                 "/pub/a%2fb/../../x /pub/a;%2f%2e/../../x");
    expect_allow("/*.png", "/a.png", "/a.key%00.png /a.key;.png /a.key%3F.png /a.key%23.png");
    expect_allow("/admin", "/%61dmin", "/%2561dmin");
    expect_allow("/a/*/c", "/a/b/c /a/b;v/c", "/a//c /a/./c /a/../c /a/;/c");
}

TEST(an_encoded_slash_is_read_both_ways) {
    expect_allow("/**", "/@scope%2fname /../a /a;b\\c//%00%zz% *", "");
    expect_allow("/o/**", "/o/a%2Fb /o/a%2F%2Fb /o/https%3A%2F%2Fa%2Fb%3Fq%3Da%2520b%3Bc", "");
    expect_allow("/o/*", "", "/o/a%2Fb /o/a%5Cb /o/a%252Fb");
    expect_allow("/@scope%2f*", "/@scope%2fname /%40scope%2Fname", "/@scope/name /@scope%2fa%2fb");
    expect_allow("/p/acme%2Fapp/**", "/p/acme%2fapp /p/acme%2Fapp/files/a%2Fb",
                 "/p/acme/app/x /p/acme/app/a%2Fb /p/acme%252Fapp/x /p/acme%2Fapp/../x "
                 "/p/acme%2Fapp/..%2Fx");
}

TEST(a_deny_needs_any_reading) {
    expect_deny("/admin",
                "/admin /%61dmin /ADMIN /%41dmin /admin/ //admin /admin// /./admin /admin/. "
                "/x/../admin /../admin /x/%2e%2e/admin /x/..;/admin /admin;x /;/admin /%2fadmin "
                "/admin%2f /\\admin /admin%5c /%2561dmin /admin%00x /admin%3Fx /admin#x /ad%0Amin "
                "/admin/x/.. /x//../admin /x/y%2fz/../../admin /%u0061dmin",
                "/ /administrator /admin/x /x/admin /a%20b /x/../y *");
    expect_deny("/admin/", "/admin /admin/", "/admin/x");
    expect_deny("/admin/**", "/admin /Admin/x/y /admin%2Fx /admin/../x", "/admins");
    expect_deny("/admin/*", "/admin/ /admin/x/ /admin/a%2Fb", "/admin /admin/a/b");
    expect_deny("/p/a%2Fb", "/p/a%2fb /p/a/b", "/p/ab");
    expect_deny("/**", "/ *", "");
}

static void expect_tangled(struct slice text) {
    SCOPED(arena_free) struct arena arena = {0};
    assert_true(path_of(&arena, text).is_tangled);
    assert_true(applies(false, "/**", text));
    assert_false(applies(false, "/pub/**", text));
    assert_true(applies(true, "/admin", text));
}

TEST(a_path_with_too_many_readings_may_be_any_path) {
    SCOPED(buffer_free) struct buffer text = {0};
    buffer_append(&text, SLICE("/pub/%"));
    while (buffer_length(&text) < 64000)
        buffer_append(&text, SLICE("25"));
    expect_tangled(buffer_slice(&text));
    expect_tangled(SLICE("/pub/a;b/c\\d//e/./%09/%3b/%5c/%2f/%2e/%253b/%255c/%252f/%252e/x"));
}

TEST(a_long_path_is_not_tangled_by_ordinary_encoding) {
    SCOPED(buffer_free) struct buffer text = {0};
    buffer_append(&text, SLICE("/pub/"));
    while (buffer_length(&text) < 64000)
        buffer_append(&text, SLICE("a%20b%2fc"));
    assert_true(applies(false, "/pub/**", buffer_slice(&text)));
}

TEST(a_path_may_be_read_as_a_url_or_without_its_spaces) {
    expect_deny("/admin/**", "//x/admin /\\x/admin ///x/admin/a /admin%20 /%20admin/a",
                "/x//admin /ad%20min");
    expect_allow("/pub/**", "/pub/a%20/%20b", "/pub/..%20/x //x/pub/a");
}

TEST(a_long_path_matches_the_same_when_it_is_recalled) {
    SCOPED(arena_free) struct arena arena = {0};
    struct path path = path_of(&arena, slice_of(arena_format(&arena, "/A/%02000d/../../b", 0)));
    struct path_pattern pattern;
    struct error error;
    assert_true(path_pattern_parse(SLICE("/a/**"), &arena, &pattern, &error));
    assert_true(path.memos && path.reading_count == 2);
    for (int round = 0; round < 4; round++) {
        assert_true(path_pattern_catches(&pattern, &path, 0));
        assert_false(path_pattern_catches(&pattern, &path, 1));
        if (round % 2)
            assert_false(path_pattern_matches(&pattern, &path, 0));
    }
}

TEST(a_bad_pattern_shows_the_fix) {
    static char too_long[PATH_PATTERN_LIMIT + 2];
    memset(too_long, '/', sizeof too_long - 1);
    static const char *const cases[][2] = {
        {"v1/*", "write \"/v1/*\""},
        {"", "\"/**\""},
        {"*", "\"/**\""},
        {"https://a/b", "not a URL"},
        {"/a?b=c", "write \"/a\""},
        {"/a#b", "write \"/a\""},
        {"/a/{id}", "braces"},
        {"/admin, /keys", "write a list"},
        {"/admin,/keys", "write a list"},
        {"/admin,", "write a list"},
        {"/admin ", "write a list"},
        {"/a|/b", "write a list"},
        {"/u/:id", "named segment"},
        {"/u/<id>", "named segment"},
        {"/r/.*", "regular expression"},
        {"/r/.+", "regular expression"},
        {"/r/[0-9]", "regular expression"},
        {"/r$", "regular expression"},
        {"/***", "\"***\""},
        {"/a//b", "write one"},
        {"/a/../b", "segment"},
        {"/a/%2e", "segment"},
        {"/a\\.b", "backslash"},
        {"/a;b", "';'"},
        {"/a%2a", "encoded '*'"},
        {"/a%3f", "encoded '?'"},
        {"/a\x1b", "control"},
        {"/a%00", "control"},
        {too_long, "at most 1024"},
    };
    SCOPED(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct path_pattern pattern;
        struct error error = {""};
        if (path_pattern_parse(slice_of(cases[i][0]), &arena, &pattern, &error) ||
            !strstr(error.message, cases[i][1]))
            fail_msg("%s: \"%s\"", cases[i][0], error.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_ordinary_path_takes_no_memory),
        cmocka_unit_test(a_path_starts_with_a_slash),
        cmocka_unit_test(wildcards),
        cmocka_unit_test(an_allow_needs_every_reading),
        cmocka_unit_test(an_encoded_slash_is_read_both_ways),
        cmocka_unit_test(a_deny_needs_any_reading),
        cmocka_unit_test(a_path_with_too_many_readings_may_be_any_path),
        cmocka_unit_test(a_long_path_is_not_tangled_by_ordinary_encoding),
        cmocka_unit_test(a_path_may_be_read_as_a_url_or_without_its_spaces),
        cmocka_unit_test(a_long_path_matches_the_same_when_it_is_recalled),
        cmocka_unit_test(a_bad_pattern_shows_the_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
