// Presets in a configured policy, and which secret they inject there and for `run`.
#include "settings_trial.h"

#define ALLOW(rules) "policies: {p: {allow: [" rules "]}}"
#define MESSAGES "POST api.anthropic.com/v1/messages"
#define API(repository) "GET api.github.com/repos/" repository
#define FETCH(repository) "GET github.com/" repository "/info/refs"
#define GITHUB "secrets: {github: {from: 'file:t', hosts: [github.com, api.github.com]}}\n"

static void assert_notes_mention(const char *words) {
    assert_mentions(derived_notes(derived).data, words);
}

TEST(a_key_of_the_presets_own_comes_from_the_environment) {
    struct error error;
    configure("policies: {p: {allow: [preset: openai]}, q: {allow: [preset: openai@1]}}");
    assert_int_equal(settings->secret_count, 1);
    unsetenv("OPENAI_API_KEY");
    unsetenv("CODEX_API_KEY");
    assert_false(settings_load_secrets(settings, &error));
    assert_mentions(error.message,
                    "t.yaml:1:24: preset \"openai\": the variable OPENAI_API_KEY is");
    assert_mentions(error.message, "secret: none");

    setenv("CODEX_API_KEY", "second", 1);
    assert_true(settings_load_secrets(settings, &error));
    assert_slice_equal(rendering_for("GET api.openai.com/v1/models", "api.openai.com"),
                       "Bearer second");
    setenv("OPENAI_API_KEY", "first", 1);
    assert_true(settings_load_secrets(settings, &error));
    assert_slice_equal(rendering_for("GET api.openai.com/v1/models", "api.openai.com"),
                       "Bearer first");
}

TEST(a_key_that_no_rule_sends_is_not_needed) {
    configure(ALLOW("{preset: anthropic, secret: none}, preset: github, preset: huggingface"));
    assert_int_equal(settings->secret_count, 0);
    assert_allowed(MESSAGES, API("a/b"));
}

TEST(the_operators_secret_takes_its_place) {
    configure("secrets: {anthropic: {from: 'file:a', hosts: api.anthropic.com},\n"
              "          work: {from: 'file:w', hosts: '*.anthropic.com'}}\n"
              "policies: {p: {allow: [preset: anthropic]},\n"
              "           q: {allow: [{preset: anthropic, secret: work}]}}");
    assert_int_equal(settings->secret_count, 2);
    assert_ptr_equal(verdict_on(SLICE(MESSAGES)).secret, &settings->secrets[0]);
    derive((struct policy_order){.policy = "q"});
    assert_keyed("work", MESSAGES);
    derive((struct policy_order){.presets = TEXTS("anthropic"),
                                 .variables = TEXTS("ANTHROPIC_API_KEY=mine")});
    assert_ptr_equal(verdict_on(SLICE(MESSAGES)).secret, &settings->secrets[0]);
}

TEST(the_operators_secret_keeps_to_its_hosts) {
    configure("secrets: {github: {from: 'env:GH_TOKEN', hosts: api.github.com}}\n" //
              ALLOW("{preset: github, repos: [a/b]}"));
    assert_keyed("github", API("a/b"));
    assert_allowed(FETCH("a/b"));
    derive((struct policy_order){.presets = TEXTS("github:a/b"), .variables = TEXTS("GH_TOKEN=t")});
    assert_keyed("github", API("a/b"));
    assert_allowed(FETCH("a/b"));
    assert_notes_mention("adds no key on github.com");
}

TEST(so_does_its_variable_under_another_name) {
    configure("secrets: {corp: {from: 'env:CODEX_API_KEY', hosts: llm.corp.test},\n"
              "          corp2: {from: 'env:ANTHROPIC_API_KEY', hosts: llm.corp.test},\n"
              "          claude: {from: 'env:ANTHROPIC_API_KEY', hosts: api.anthropic.com}}");
    derive((struct policy_order){.presets = TEXTS("openai", "anthropic"),
                                 .variables = TEXTS("CODEX_API_KEY=c", "ANTHROPIC_API_KEY=a")});
    assert_allowed("POST api.openai.com/v1/responses");
    assert_keyed("claude", MESSAGES);
    assert_notes_mention("the configured secret \"corp\"");
}

TEST(a_token_reads_everywhere_only_when_asked_to) {
    static const char *const asking[] = {GITHUB ALLOW("{preset: github, secret: github}"),
                                         ALLOW("{preset: github, secret: github}")};
    for (size_t i = 0; i < COUNT_OF(asking); i++) {
        configure(asking[i]);
        assert_keyed("github", API("a/b"), FETCH("c/d.git"));
        assert_allowed("GET api.github.com/user/emails", API("a/b/hooks"),
                       "POST github.com/a/b.git/info/lfs/objects/batch");
        assert_refused("POST api.github.com/repos/a/b/issues",
                       FETCH("a/b") "?service=git-receive-pack");
    }
    configure(GITHUB ALLOW("preset: github"));
    assert_allowed(API("a/b"));
    derive((struct policy_order){.presets = TEXTS("github")});
    assert_allowed(API("a/b"));
    configure(GITHUB ALLOW("{preset: github, secret: none}"));
    assert_allowed(API("a/b"));
    configure("secrets: {work: {from: 'env:GH_TOKEN', hosts: api.github.com}}\n" //
              ALLOW("preset: github"));
    assert_allowed(API("a/b"));
    configure(GITHUB ALLOW("{preset: 'github:a/b', repos: c/d}"));
    assert_keyed("github", API("a/b"), API("c/d"));
    assert_allowed(API("a/d"));
}

TEST(run_takes_a_key_from_its_user_and_not_from_the_gateway) {
    setenv("ANTHROPIC_API_KEY", "the gateway's", 1);
    configure(ALLOW("preset: anthropic"));
    derive((struct policy_order){.presets = TEXTS("anthropic", "anthropic"),
                                 .variables = TEXTS("A", "ANTHROPIC_API_KEY=a=b\n")});
    assert_slice_equal(rendering_for(MESSAGES, "api.anthropic.com"), "a=b");
    assert_int_equal(policy->secret_count, 1);

    derive((struct policy_order){.presets = TEXTS("anthropic"),
                                 .variables = TEXTS("ANTHROPIC_API_KEY=")});
    assert_allowed(MESSAGES);
    assert_notes_mention("ANTHROPIC_API_KEY is not set");

    derive((struct policy_order){"p", .presets = TEXTS("anthropic"),
                                 .variables = TEXTS("ANTHROPIC_API_KEY=mine")});
    assert_ptr_equal(verdict_on(SLICE(MESSAGES)).secret, &settings->secrets[0]);
}

TEST(a_presets_rule_passes_its_conditions_on) {
    configure(ALLOW("{preset: pypi, addresses: 10.0.0.0/8, why: our mirror},"
                    "{preset: npm, until: 1970-01-01}"));
    const struct rule *rule = verdict_on(SLICE("GET pypi.org/simple/")).rule;
    assert_string_equal(rule->place, "presets/pypi@1.yaml:3");
    assert_string_equal(rule->why, "our mirror: find packages");
    assert_int_equal(rule->addresses.count, 1);
    assert_refused("GET registry.npmjs.org/a");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_of_the_presets_own_comes_from_the_environment),
        cmocka_unit_test(a_key_that_no_rule_sends_is_not_needed),
        cmocka_unit_test(the_operators_secret_takes_its_place),
        cmocka_unit_test(the_operators_secret_keeps_to_its_hosts),
        cmocka_unit_test(so_does_its_variable_under_another_name),
        cmocka_unit_test(a_token_reads_everywhere_only_when_asked_to),
        cmocka_unit_test(run_takes_a_key_from_its_user_and_not_from_the_gateway),
        cmocka_unit_test(a_presets_rule_passes_its_conditions_on),
    };
    return cmocka_run_group_tests(tests, scratch_make, trial_end);
}
