// The keys of `listen` that are for redirected traffic.
#include "scratch_file.h"
#include "settings/settings.h"

static struct settings *settings;
static struct error error;

static int unload(void **state) {
    settings_free(settings);
    return scratch_remove(state);
}

static bool load(const char *text) {
    settings_free(settings);
    settings = settings_load(scratch_write("t.yaml", slice_of(text)), &error);
    return settings != NULL;
}

static bool is_stand_in(const char *text) {
    struct address address;
    assert_true(address_parse(slice_of(text), &address));
    return address_ranges_contain(settings->listen.stand_ins, &address);
}

TEST(by_default_there_are_ranges_and_no_listeners) {
    assert_true(load(""));
    assert_int_equal(settings->listen.transparent.count + settings->listen.dns.count, 0);
    assert_true(is_stand_in("198.18.0.0") && is_stand_in("198.19.255.255"));
    assert_true(is_stand_in("2001:2:0:ffff::1"));
    assert_false(is_stand_in("198.20.0.0") || is_stand_in("2001:2:1::"));
}

TEST(each_key_takes_one_or_a_list) {
    assert_true(load("listen: {transparent: 10.0.0.1:1, dns: [10.0.0.1:2, '[::1]:3'],"
                     " stand_in: 100.64.0.0/24}"));
    assert_int_equal(settings->listen.transparent.count, 1);
    assert_int_equal(settings->listen.dns.count, 2);
    assert_int_equal(settings->listen.dns.items[1].port, 3);
    assert_true(is_stand_in("100.64.0.9"));
    assert_false(is_stand_in("198.18.0.9") || is_stand_in("2001:2::9"));
}

TEST(what_cannot_work_is_refused) {
    static const struct {
        const char *text, *words;
    } cases[] = {
        {"listen: {transparent: 3129}", "an IP address and a port"},
        {"listen: {dns: [&a 10.0.0.1:1, *a, *a, *a, *a, *a, *a, *a, *a]}", "at most 8"},
        {"listen: {stand_in: [10.0.0.0/16, 10.1.0.0/16]}", "at most one range"},
        {"listen: {stand_in: 10.0.0.0/25}", "256 or more"},
        {"listen: {stand_in: 'fd00::/121'}", "256 or more"},
        {"listen: {stand_in: 127.1.0.0/16}", "loopback"},
        {"listen: {stand_in: 64.0.0.0/2}", "loopback"},
        {"listen: {stand_in: 'fe80::/64'}", "link-local"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (load(cases[i].text) || !strstr(error.message, cases[i].words))
            fail_msg("%s: %s", cases[i].text, error.message);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_there_are_ranges_and_no_listeners),
        cmocka_unit_test(each_key_takes_one_or_a_list),
        cmocka_unit_test(what_cannot_work_is_refused),
    };
    return cmocka_run_group_tests(tests, scratch_make, unload);
}
