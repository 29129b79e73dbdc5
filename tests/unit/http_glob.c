#include "unit.h"

#include "http/glob.h"

enum {
    SHORT_SIZE = 16
};

// The definition, with no thought for speed.
static bool plainly_matches(const char *glob, const char *text) {
    if (strncmp(glob, "/**", 3) == 0 && (!glob[3] || glob[3] == '/') &&
        plainly_matches(&glob[3], text))
        return true;
    if (strncmp(glob, "**", 2) == 0)
        return plainly_matches(&glob[2], text) || (*text && plainly_matches(glob, &text[1]));
    if (*glob == '*')
        return plainly_matches(&glob[1], text) ||
               (*text && *text != '/' && plainly_matches(glob, &text[1]));
    return *glob == *text && (!*glob || plainly_matches(&glob[1], &text[1]));
}

// The strings over an alphabet, numbered from the shortest.
static struct slice spell(size_t number, const char *alphabet, char text[SHORT_SIZE]) {
    size_t length = 0, base = strlen(alphabet);
    for (; number; number = (number - 1) / base)
        text[length++] = alphabet[(number - 1) % base];
    text[length] = '\0';
    return (struct slice){text, length};
}

TEST(every_short_glob_matches_as_defined) {
    char glob[SHORT_SIZE], text[SHORT_SIZE];
    for (size_t i = 0; spell(i, "a/*", glob).length <= 7; i++)
        for (size_t k = 0; !strstr(glob, "***") && spell(k, "ab/", text).length <= 5; k++)
            if (glob_matches(slice_of(glob), slice_of(text), GLOB_EXACT_CASE) !=
                plainly_matches(glob, text))
                fail_msg("\"%s\" and \"%s\"", glob, text);
}

static bool plainly_overlap(const char *a, const char *b) {
    char text[SHORT_SIZE];
    for (size_t i = 0; spell(i, "a/", text).length <= strlen(a) + strlen(b); i++)
        if (plainly_matches(a, text) && plainly_matches(b, text))
            return true;
    return false;
}

TEST(short_globs_overlap_if_some_text_matches_both) {
    char a[SHORT_SIZE], b[SHORT_SIZE];
    for (size_t i = 0; spell(i, "a/*", a).length <= 4; i++)
        for (size_t k = 0; !strstr(a, "***") && spell(k, "a/*", b).length <= 4; k++)
            if (!strstr(b, "***") &&
                globs_overlap(slice_of(a), slice_of(b)) != plainly_overlap(a, b))
                fail_msg("\"%s\" and \"%s\"", a, b);
}

TEST(case_counts_unless_told_otherwise) {
    assert_false(glob_matches(SLICE("/Ab/*c"), SLICE("/aB/xC"), GLOB_EXACT_CASE));
    assert_true(glob_matches(SLICE("/Ab/*c"), SLICE("/aB/xC"), GLOB_ANY_CASE));
}

// A matcher that backtracks would never finish these.
TEST(a_long_text_cannot_stall_it) {
    static char room[64 * 1024];
    struct slice text = {memset(room, 'a', sizeof room), sizeof room};
    static const char *const globs[] = {"*a*a*a*a*a*a*a*a*a*a*a*a*b", "**a**a**a**a**a**a**a**b",
                                        "**a*a*a**a*a*a*b"};
    for (size_t i = 0; i < COUNT_OF(globs); i++) {
        room[sizeof room - 1] = 'a';
        assert_false(glob_matches(slice_of(globs[i]), text, GLOB_EXACT_CASE));
        room[sizeof room - 1] = 'b';
        assert_true(glob_matches(slice_of(globs[i]), text, GLOB_EXACT_CASE));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_short_glob_matches_as_defined),
        cmocka_unit_test(short_globs_overlap_if_some_text_matches_both),
        cmocka_unit_test(case_counts_unless_told_otherwise),
        cmocka_unit_test(a_long_text_cannot_stall_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
