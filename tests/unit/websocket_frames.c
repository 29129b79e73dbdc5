#include "unit.h"
#include "websocket/frames.h"

#define TEXT "\x81\x02hi"

TEST(sound_frames_pass_wherever_they_are_cut) {
    // Masked: a first fragment, a ping, a last fragment with a long length, and a longer one.
    struct slice bytes = SLICE("\x01\x81MASKx\x89\x80MASK\x80\xfe\0\2MASKxy"
                               "\x82\xff\0\0\0\0\0\0\0\1MASKz");
    for (size_t cut = 0; cut <= bytes.length; cut++) {
        struct websocket_frames frames = {.is_masked = true};
        const char *problem = NULL;
        char storage[WEBSOCKET_CLOSE_SIZE];
        size_t count = websocket_frames_pass(&frames, slice_first(bytes, cut), &problem).length;
        bool is_boundary = cut == 0 || cut == 7 || cut == 13 || cut == 23 || cut == bytes.length;
        assert_int_equal(websocket_frames_close(&frames, storage).length, is_boundary ? 8 : 0);
        count += websocket_frames_pass(&frames, slice_after(bytes, cut), &problem).length;
        assert_null(problem);
        assert_int_equal(count, bytes.length);
    }
}

TEST(a_malformed_frame_is_cut_off_so_that_a_close_can_follow) {
    const struct slice cases[] = {
        SLICE_INIT(TEXT "GET / HTTP/1.1"),
        SLICE_INIT(TEXT "\x83\x00"),
        SLICE_INIT(TEXT "\x8b\x00"),
        SLICE_INIT(TEXT "\xc1\x00"),
        SLICE_INIT(TEXT "\x09\x00"),
        SLICE_INIT(TEXT "\x88\x7e\0\1x"),
        SLICE_INIT(TEXT "\x80\x00"),
        SLICE_INIT(TEXT "\x81\x80MASK"),
        SLICE_INIT(TEXT "\x82\x7f\x80\0\0\0\0\0\0\0"),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct websocket_frames frames = {0};
        const char *problem = NULL;
        char storage[WEBSOCKET_CLOSE_SIZE];
        assert_slice_equal(websocket_frames_pass(&frames, cases[i], &problem), TEXT);
        assert_non_null(problem);
        assert_slice_equal(websocket_frames_close(&frames, storage), "\x88\x02\x03\xea");
    }
}

TEST(an_extension_gives_reserved_bits_a_meaning) {
    struct websocket_frames frames = {.has_extensions = true};
    const char *problem = NULL;
    assert_slice_equal(websocket_frames_pass(&frames, SLICE("\xc1\x01x"), &problem), "\xc1\x01x");
    assert_null(problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_frames_pass_wherever_they_are_cut),
        cmocka_unit_test(a_malformed_frame_is_cut_off_so_that_a_close_can_follow),
        cmocka_unit_test(an_extension_gives_reserved_bits_a_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
