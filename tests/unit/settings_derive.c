// A policy for one command, from a configured one and the command line.
#include "settings_trial.h"

#define CODING                                                                   \
    "secrets: {work: {from: 'file:w', hosts: a.test, env: ANTHROPIC_API_KEY}}\n" \
    "policies: {coding: {allow: [{host: a.test, secret: work}],\n"               \
    "                    deny: [b.test, {host: '*', paths: /left-pad}],\n"       \
    "                    limits: {connections: 7}}}"

static void assert_error(struct policy_order order, const char *words) {
    struct error error;
    assert_null(derive_policy(settings, &order, &error));
    assert_mentions(error.message, words);
    assert_null(strstr(error.message, "hush"));
    assert_null(strpbrk(error.message, "\x1b\n"));
}

TEST(with_nothing_added_the_policy_is_shared_or_empty) {
    configure(CODING);
    derive((struct policy_order){.policy = "coding"});
    assert_ptr_equal(policy, settings_policy(settings, "coding"));
    derive((struct policy_order){0});
    assert_string_equal(policy->name, "run");
    assert_int_equal(policy->connection_limit, 1024);
    assert_refused("GET a.test/");
}

TEST(denials_and_limits_still_hold) {
    configure(CODING);
    derive((struct policy_order){"coding", TEXTS("*.test"), .presets = TEXTS("npm")});
    assert_string_equal(policy->name, "coding");
    assert_int_equal(policy->connection_limit, 7);
    assert_keyed("work", "GET a.test/");
    assert_allowed("PUT c.test/", "GET registry.npmjs.org/a");
    assert_refused("GET b.test/", "GET registry.npmjs.org/left-pad");
    policy = settings_policy(settings, "coding");
    assert_refused("PUT c.test/");
}

TEST(an_allow_is_a_host_or_a_tunnel_and_outlives_its_text) {
    char text[] = "tcp://db.test:5432";
    configure("");
    derive((struct policy_order){
        .allows = TEXTS(text, "tls://T.test", "a.test", "10.0.0.0/8:81", "[fd00::/8]:443")});
    memset(text, 'x', strlen(text));
    assert_int_equal(verdict_on(SLICE("db.test:5432")).protocol, PROTOCOL_TCP);
    assert_int_equal(verdict_on(SLICE("t.test:443")).protocol, PROTOCOL_TLS);
    assert_string_equal(verdict_on(SLICE("GET a.test:80/")).rule->place, "--allow");
    assert_allowed("GET 10.1.2.3:81/", "GET [fd00::1]/");
    assert_refused("db.test:5433", "a.test:22");
}

TEST(mistakes_say_what_to_type) {
    static const char *const allows[][2] = {
        {"https://me:hush@a.test:8443/x", "write --allow a.test:8443,"},
        {"a.test/x", "write --allow a.test,"},
        {"1password.test/x", "write --allow 1password.test,"},
        {"a.test,b.test", "repeat --allow"},
        {"me:hush@a.test", "no login"},
        {"a.test:0", "--allow: \"a.test:0\" is not a valid host"},
        {"10.0.0.0/99", "not a valid host"},
        {"tcp://", "not a valid host"},
        {"", "not a valid host"},
        {"\x1b[2J/x", "--allow: "},
    };
    static const char *const presets[][2] = {
        {"antropic", "--preset: unknown preset \"antropic\"; did you mean \"anthropic\"?"},
        {"NPM", "did you mean \"npm\"?"},
        {"maven", "use one of: anthropic, crates, debian,"},
        {"sk-hush", "use one of"},
        {"", "use one of"},
        {"npm@2", "the newest is npm@1"},
        {"npm@latest", "the newest is npm@1"},
        {"npm:a/b", "takes no repository"},
    };
    configure(CODING);
    for (size_t i = 0; i < COUNT_OF(allows); i++)
        assert_error((struct policy_order){.allows = TEXTS(allows[i][0])}, allows[i][1]);
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        assert_error((struct policy_order){.presets = TEXTS(presets[i][0])}, presets[i][1]);
    assert_error((struct policy_order){.policy = "codign"}, "did you mean \"coding\"?");
    assert_error((struct policy_order){.policy = "\x1b[2J"}, "has no policy");
    assert_error(
        (struct policy_order){.presets = TEXTS("openai", "mistral"),
                              .variables = TEXTS("OPENAI_API_KEY=k", "MISTRAL_API_KEY=hush\nhush")},
        "MISTRAL_API_KEY has a control character");
    assert_error((struct policy_order){"coding", .presets = TEXTS("anthropic"),
                                       .variables = TEXTS("ANTHROPIC_API_KEY=hush")},
                 "both have \"env: ANTHROPIC_API_KEY\"");
}

TEST(a_repositorys_name_never_becomes_a_pattern) {
    static const char *const names[] = {
        "",      "a",      "a/",       "/b",         "a/b/c",
        "a/*",   "*/*",    "a/**",     "a/..",       "../b",
        "a/.",   "a/.git", "a/b,",     "a/b%2Fc",    "a/b c",
        "a/b\n", "a/b]#x", "a/b: [/]", "a/\xc3\xa9", "https://hush@github.com/a/b"};
    configure("");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct error text;
        error_set(&text, "github:%s", names[i]);
        assert_error((struct policy_order){.presets = TEXTS(text.message)}, "as OWNER/REPO");
    }
}

TEST(a_variable_is_read_only_by_a_preset_that_sends_it) {
    assert_true(preset_reads_variable("openai@1", SLICE("CODEX_API_KEY")));
    assert_true(preset_reads_variable("github:a/b", SLICE("GITHUB_TOKEN")));
    assert_true(preset_reads_variable(NULL, SLICE("HF_TOKEN")));
    assert_false(preset_reads_variable("github", SLICE("GH_TOKEN")));
    assert_false(preset_reads_variable("openai", SLICE("ANTHROPIC_API_KEY")));
    assert_false(preset_reads_variable("unknown", SLICE("OPENAI_API_KEY")));
    assert_false(preset_reads_variable(NULL, SLICE("API_KEY")));
    assert_false(preset_reads_variable(NULL, SLICE("")));
}

TEST(a_preset_is_suggested_only_if_it_would_help) {
    static const char *const cases[][4] = {
        {"registry.npmjs.org:443", "", "", "npm"},
        {"us.aws.cdn.hf.co:443", "GET", "/a", "huggingface"},
        {"api.openai.com:443", "POST", "/v1/responses", "openai"},
        {"api.openai.com:443", "POST", "/v1/files", ""},
        {"storage.googleapis.com:443", "GET", "/other/a", ""},
        {"registry.npmjs.org:443", "PUT", "/a", ""},
        {"registry.npmjs.org:443", "GET", "", ""},
        {"github.com:22", "", "", ""},
        {"192.0.2.1:443", "", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct destination destination;
        const char *problem = NULL;
        assert_true(destination_parse(slice_of(cases[i][0]), 0, &destination, &problem));
        assert_slice_equal(
            slice_of(preset_suggest(&destination, slice_of(cases[i][1]), slice_of(cases[i][2]))),
            cases[i][3]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_nothing_added_the_policy_is_shared_or_empty),
        cmocka_unit_test(denials_and_limits_still_hold),
        cmocka_unit_test(an_allow_is_a_host_or_a_tunnel_and_outlives_its_text),
        cmocka_unit_test(mistakes_say_what_to_type),
        cmocka_unit_test(a_repositorys_name_never_becomes_a_pattern),
        cmocka_unit_test(a_variable_is_read_only_by_a_preset_that_sends_it),
        cmocka_unit_test(a_preset_is_suggested_only_if_it_would_help),
    };
    return cmocka_run_group_tests(tests, scratch_make, trial_end);
}
