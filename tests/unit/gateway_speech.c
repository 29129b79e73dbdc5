#include "gateway/speech.h"
#include "unit.h"

static const struct {
    struct slice opening;
    enum speech speech;
} cases[] = {
    {SLICE_INIT("\x16\x03\x01\x02\x00"), SPEECH_TLS},
    {SLICE_INIT("GET / HTTP/1.1\r\n"), SPEECH_HTTP},
    {SLICE_INIT("\r\nPOST /x"), SPEECH_HTTP},
    {SLICE_INIT("GET http://a.test/"), SPEECH_HTTP},
    {SLICE_INIT("OPTIONS * HTTP/1.1\r\n"), SPEECH_HTTP},
    {SLICE_INIT("CONNECT a.test:443 HTTP/1.1\r\n"), SPEECH_HTTP},
    {SLICE_INIT("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), SPEECH_HTTP},
    {SLICE_INIT("SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n"), SPEECH_OTHER},
    {SLICE_INIT("\0\0\0\x08\x04\xd2\x16\x2f"), SPEECH_OTHER},
    {SLICE_INIT("\x16\0\0\0"), SPEECH_OTHER},
    {SLICE_INIT("*1\r\n$4\r\nPING\r\n"), SPEECH_OTHER},
    {SLICE_INIT("GET key\r\n"), SPEECH_OTHER},
    {SLICE_INIT("EHLO a.test\nGET / HTTP/1.1\r\n"), SPEECH_OTHER},
};

TEST(no_part_of_an_opening_is_taken_for_another_protocol) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(speech_of(cases[i].opening), cases[i].speech);
        for (size_t length = 0; length < cases[i].opening.length; length++) {
            enum speech early = speech_of(slice_first(cases[i].opening, length));
            assert_true(early == SPEECH_UNKNOWN || early == cases[i].speech);
        }
    }
}

TEST(an_endless_word_is_not_waited_for) {
    char word[SPEECH_BYTES];
    memset(word, 'a', sizeof word);
    assert_int_equal(speech_of((struct slice){word, sizeof word - 1}), SPEECH_UNKNOWN);
    assert_int_equal(speech_of((struct slice){word, sizeof word}), SPEECH_OTHER);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_part_of_an_opening_is_taken_for_another_protocol),
        cmocka_unit_test(an_endless_word_is_not_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
