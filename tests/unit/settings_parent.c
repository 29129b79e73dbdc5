// `upstream.proxy`: what it comes to, and that its login stays out of copies. See also
// settings_errors.c.
#include "scratch_file.h"
#include "settings/settings.h"

static struct settings *settings;

static int unload(void **state) {
    settings_free(settings);
    return scratch_remove(state);
}

static const struct parent *load(const char *text) {
    struct error error;
    settings_free(settings);
    settings = settings_load(scratch_write("t.yaml", slice_of(text)), &error);
    if (!settings || !settings_load_secrets(settings, &error))
        fail_msg("%s", error.message);
    return settings ? settings->upstream.proxy : NULL;
}

static const struct parent *load_url(const char *url) {
    SCOPED(buffer_free) struct buffer text = {0};
    buffer_format(&text, "upstream:\n  proxy: %s\n", url);
    return load(buffer_string(&text));
}

TEST(a_url_gives_the_place_and_the_login) {
    static const struct {
        const char *url, *place;
        bool uses_tls;
        const char *field;
    } cases[] = {
        {"http://Corp.Test:8080", "corp.test:8080", false, ""},
        {"HTTP://corp.test/", "corp.test:80", false, ""},
        {"https://[::1]", "[::1]:443", true, ""},
        {"http://@corp.test:1", "corp.test:1", false, ""},
        {"http://a:b@corp.test:1/", "corp.test:1", false, "Basic YTpi"},
        {"http://%61:%62@corp.test:1", "corp.test:1", false, "Basic YTpi"},
        {"http://a@corp.test:1", "corp.test:1", false, "Basic YTo="},
        {"http://a:@/#?@corp.test:1", "corp.test:1", false, "Basic YTpALyM/"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct parent *parent = load_url(cases[i].url);
        char text[DESTINATION_TEXT_SIZE];
        assert_string_equal(destination_format(&parent->destination, text), cases[i].place);
        assert_int_equal(parent->uses_tls, cases[i].uses_tls);
        assert_slice_equal(parent->login.field, cases[i].field);
    }
}

TEST(the_copy_and_its_hash_say_nothing_of_the_login) {
    char hash[sizeof settings->hash];
    load("# was http://me:hush@old.test\nupstream: {proxy: 'http://me:hush@p.test'}");
    assert_slice_equal(settings->copy,
                       "# was http://***@old.test\nupstream: {proxy: 'http://***@p.test'}");
    memcpy(hash, settings->hash, sizeof hash);
    load("# was http://me:other@old.test\nupstream: {proxy: 'http://me:other@p.test'}");
    assert_string_equal(settings->hash, hash);
}

TEST(each_destination_has_one_way) {
    static const struct {
        const char *destination;
        bool is_carried, is_resolved;
    } cases[] = {
        {"a.test:443", true, true},    {"a.corp.test:22", false, false},
        {"corp.test:443", true, true}, {"db.test:5432", false, false},
        {"db.test:443", true, true},   {"10.1.2.3:80", false, false},
        {"192.0.2.1:80", true, false}, {"fixed.test:443", true, false},
    };
    const struct parent *parent = load(
        "upstream:\n  hosts: {fixed.test: 10.0.0.5}\n"
        "  proxy: {url: 'http://p.test', except: ['*.corp.test', 'db.test:5432', 10.0.0.0/8]}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct destination destination;
        const char *problem = NULL;
        assert_true(destination_parse(slice_of(cases[i].destination), 0, &destination, &problem));
        assert_int_equal(parent_carries(parent, &destination), cases[i].is_carried);
        assert_int_equal(parent_resolves(parent, &destination), cases[i].is_resolved);
        assert_false(parent_carries(NULL, &destination));
    }
}

TEST(an_address_condition_loads_wherever_the_gateway_sees_the_address) {
    load("upstream:\n  hosts: {fixed.test: 10.0.0.5}\n"
         "  proxy: {url: 'http://p.test', except: ['*.corp.test', 'w.test:80', 'w.test:443', "
         "'*:22']}\n"
         "policies:\n  p:\n"
         "    allow: {host: [a.corp.test, '*.b.corp.test:*', w.test, fixed.test, 10.0.0.0/8],\n"
         "            addresses: 10.0.0.0/24}\n"
         "    deny: ['10.0.0.9:22', {host: a.corp.test, addresses: 10.0.0.9}]\n");
    load("upstream: {proxy: {url: 'http://p.test', resolve: gateway, except: []}}\n"
         "policies: {p: {allow: {host: '*', addresses: 10.0.0.0/8}, deny: 10.0.0.9}}");
    assert_int_equal(settings_policy(settings, "p")->rule_count, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_gives_the_place_and_the_login),
        cmocka_unit_test(the_copy_and_its_hash_say_nothing_of_the_login),
        cmocka_unit_test(each_destination_has_one_way),
        cmocka_unit_test(an_address_condition_loads_wherever_the_gateway_sees_the_address),
    };
    return cmocka_run_group_tests(tests, scratch_make, unload);
}
