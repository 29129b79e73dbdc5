#include "store/seal.h"
#include "unit.h"

#define PLAIN "a token"
enum {
    PLAIN_SIZE = sizeof PLAIN - 1,
    SEALED_SIZE = PLAIN_SIZE + SEAL_OVERHEAD
};

static struct error error;

static struct seal_key key_from(const char *material) {
    struct seal_key key;
    assert_true(seal_derive_key(slice_of(material), &key, &error));
    return key;
}

static struct seal_key usual_key(void) {
    return key_from("0123456789abcdef0123456789abcdef");
}

static void seal(char sealed[SEALED_SIZE]) {
    struct seal_key key = usual_key();
    assert_true(seal_close(&key, SLICE("t-1"), SLICE(PLAIN), sealed, &error));
}

static bool opens(struct seal_key key, const char *owner, const char *sealed, size_t length) {
    char plain[PLAIN_SIZE] = {0};
    bool opened =
        seal_open(&key, slice_of(owner), (struct slice){sealed, length}, plain, sizeof plain);
    assert_memory_equal(plain, opened ? PLAIN : (char[PLAIN_SIZE]){0}, sizeof plain);
    return opened;
}

TEST(opens_only_with_its_key_and_owner) {
    char sealed[SEALED_SIZE];
    seal(sealed);
    assert_true(opens(usual_key(), "t-1", sealed, sizeof sealed));
    assert_false(opens(usual_key(), "t-2", sealed, sizeof sealed));
    assert_false(opens(usual_key(), "", sealed, sizeof sealed));
    assert_false(
        opens(key_from("0123456789abcdef0123456789abcdef!"), "t-1", sealed, sizeof sealed));
}

TEST(any_changed_or_missing_byte_is_noticed) {
    char sealed[SEALED_SIZE];
    seal(sealed);
    for (size_t i = 0; i < sizeof sealed; i++) {
        assert_false(opens(usual_key(), "t-1", sealed, i));
        sealed[i] ^= 1;
        assert_false(opens(usual_key(), "t-1", sealed, sizeof sealed));
        sealed[i] ^= 1;
    }
}

TEST(the_same_text_never_seals_the_same_way) {
    char first[SEALED_SIZE], second[SEALED_SIZE];
    seal(first);
    seal(second);
    assert_memory_not_equal(first, second, sizeof first);
    assert_null(memmem(first, sizeof first, PLAIN, PLAIN_SIZE));
}

// Made with Python's cryptography package. Stores in the field depend on this staying true.
TEST(opens_what_another_implementation_sealed) {
    static const char sealed[] = "\x01"
                                 "twelve bytes"
                                 "\xcb\x2b\x70\xd8\x30\xf4\x77"
                                 "\xe5\x99\x0d\xe7\x8a\x89\xe6\x93\x8b\x7c\x90\x00\x8a\x4a\x1a\x25";
    assert_true(opens(usual_key(), "t-1", sealed, sizeof sealed - 1));
}

TEST(a_short_key_is_refused) {
    struct seal_key key;
    assert_false(seal_derive_key(SLICE("0123456789abcdef0123456789abcde"), &key, &error));
    assert_string_equal(error.message, "it has 31 bytes, and needs 32 or more random ones");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opens_only_with_its_key_and_owner),
        cmocka_unit_test(any_changed_or_missing_byte_is_noticed),
        cmocka_unit_test(the_same_text_never_seals_the_same_way),
        cmocka_unit_test(opens_what_another_implementation_sealed),
        cmocka_unit_test(a_short_key_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
