#include "base/encoding.h"
#include "secret/stem.h"
#include "unit.h"

#define DIGITS "0123456789012345678901234567890123456789"
#define STEM PLACEHOLDER_PREFIX DIGITS
#define OWN STEM "0badcafe"
#define ANOTHER_TASKS PLACEHOLDER_PREFIX "01234567890123456789012345678901234567880badcafe"

static struct stems find(const char *target, const char *name, const char *value) {
    static const struct slot slots[] = {{.kind = SLOT_HEADER, .name = SLICE_INIT("X-Key")},
                                        {.kind = SLOT_QUERY, .name = SLICE_INIT("appid")}};
    const struct secret secrets[] = {{0}, {.slots = slots, .slot_count = COUNT_OF(slots)}};
    struct field field = {.name = slice_of(name), .value = slice_of(value)};
    struct head request = {.target = slice_of(target), .fields = &field, .field_count = 1};
    struct stems stems;
    assert_true(stems_find(secrets, COUNT_OF(secrets), &request, &stems));
    return stems;
}

static void assert_found(struct stems stems, const char *first, bool has_others) {
    assert_string_equal(stems.first, first);
    assert_int_equal(stems.has_others, has_others);
}

TEST(a_placeholder_is_found_wherever_a_key_goes) {
    assert_found(find("/", "authorization", "Bearer " OWN), STEM, false);
    assert_found(find("/", "X-Goog-Api-Key", OWN), STEM, false);
    assert_found(find("/", "x-key", OWN), STEM, false);
    assert_found(find("/", "Sec-WebSocket-Protocol", "a, openai-insecure-api-key." OWN), STEM,
                 false);
    assert_found(find("/?a=1&key=" OWN, "A", ""), STEM, false);
    assert_found(find("/?appid=" PLACEHOLDER_PREFIX DIGITS "%30badcafe", "A", ""), STEM, false);

    SCOPED(buffer_free) struct buffer login = {0};
    buffer_append(&login, SLICE("basic  "));
    base64_encode(&login, SLICE("me:" OWN));
    assert_found(find("/", "Authorization", buffer_string(&login)), STEM, false);
}

TEST(nothing_else_counts) {
    assert_found(find("/" OWN "?q=" OWN, "User-Agent", OWN), "", false);
    assert_found(find("/?x-key=" OWN, "appid", OWN), "", false);
    assert_found(find("/?key", "Authorization", "Basic"), "", false);
    assert_found(find("/", "Authorization", "Bearer " STEM), "", false);
    assert_found(find("/", "Authorization", "Bearer " STEM "0badcafz"), "", false);
}

TEST(only_another_stem_is_a_disagreement) {
    assert_found(find("/?key=" STEM "00000000", "X-Api-Key", OWN), STEM, false);
    assert_found(find("/?key=" ANOTHER_TASKS, "X-Api-Key", OWN), STEM, true);
    assert_found(find("/", "X-Api-Key", OWN "," ANOTHER_TASKS "," OWN), STEM, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_placeholder_is_found_wherever_a_key_goes),
        cmocka_unit_test(nothing_else_counts),
        cmocka_unit_test(only_another_stem_is_a_disagreement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
