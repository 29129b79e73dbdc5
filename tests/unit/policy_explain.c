#include "policy_fixture.h"

static const char *explain(struct fixture *fixture, const char *question) {
    struct trial trial = trial_of(&fixture->arena, question);
    struct verdict verdict = verdict_of(&fixture->policy, &trial);
    SCOPED(buffer_free) struct buffer out = {0};
    judge_explain(&out, &fixture->policy, &trial.question, &verdict, trial.address);
    return arena_copy(&fixture->arena, buffer_slice(&out));
}

static void check(struct fixture *fixture, const char *question, const char *part, bool wanted) {
    const char *text = explain(fixture, question);
    if ((strstr(text, part) != NULL) != wanted)
        fail_msg("%s \"%s\" in: %s", wanted ? "no" : "there is", part, text);
}

#define SAYS(question, part) check(&fixture, question, part, true)
#define OMITS(question, part) check(&fixture, question, part, false)

TEST(it_says_what_was_refused_what_came_nearest_and_what_would_allow_it) {
    GIVEN({.allow = "a.test:22"}, {.allow = "a.test", .methods = "GET", .why = "docs"});
    assert_string_equal(explain(&fixture, "POST a.test /v1/x?key=1"),
                        "Policy \"p\" refuses POST /v1/x on a.test:443: no rule allows it. The "
                        "nearest is the rule at p.yaml:2 (docs), which allows only GET. To allow "
                        "it, the policy needs a rule such as {host: \"a.test:443\", methods: "
                        "[POST], paths: [\"/v1/x\"]}.");
    SAYS("[::1]:22", "{host: \"[::1]:22\"}, with `protocol: tcp`");
    OMITS("b.test", "nearest");
}

TEST(it_names_each_kind_of_miss) {
    GIVEN({.allow = "a.test"}, {.allow = "b.test:8443", .paths = "/1 /2 /3 /4 /5 /6 /7 /8 /9"},
          {.allow = "c.test", .until_ms = NOW_MS}, {.allow = "d.test", .protocol = PROTOCOL_TLS},
          {.allow = "*.e.test"}, {.allow = "f.test", .methods = "read"},
          {.deny = "g.test", .methods = "PUT"});
    SAYS("a.test:22", "p.yaml:1, which covers only ports 80 and 443.");
    SAYS("GET b.test /x", "only port 8443, and covers only the paths /1, /2,");
    SAYS("GET b.test:8443 /x", "/8 and more.");
    SAYS("c.test", "expired at 1970-01-02T00:00:00Z");
    SAYS("GET d.test /", "only an unopened tunnel (protocol: tls)");
    SAYS("e.test", "the names below e.test, not that name itself");
    SAYS("GET f.test /r/info/refs?service=git-receive-pack", "not git push");
    OMITS("GET g.test /", "nearest");
}

TEST(it_gives_a_denial_its_place_and_reason) {
    GIVEN({.allow = "a.test"}, {.allow = "b.test", .protocol = PROTOCOL_TCP},
          {.deny = "*", .paths = "/admin", .why = "not for agents"}, {.deny = "8.8.8.8"});
    SAYS("GET a.test /admin", "the rule at p.yaml:3 (not for agents) denies it.");
    SAYS("GET a.test /x/../admin", "would read the path as /admin");
    SAYS("b.test", "a tunnel cannot be looked into");
    SAYS("GET a.test / @8.8.8.8", "p.yaml:4 denies it at the address");
}

TEST(it_shows_the_reading_that_was_refused) {
    GIVEN({.allow = "a.test", .paths = "/pub/**"}, {.allow = "b.test"},
          {.allow = "b.test", .paths = "/v1/**", .secret = 'A'});
    SAYS("GET a.test /pub/%2e%2e/x", "would read the path as /x,");
    SAYS("GET b.test /v1/../x", "same secret");
}

TEST(it_explains_an_address_without_giving_it_away) {
    GIVEN({.allow = "a.test"}, {.allow = "b.test", .addresses = "10.0.0.0/8"});
    SAYS("GET a.test / @10.9.8.7", "must also name such an address, in `addresses`");
    OMITS("GET a.test / @10.9.8.7", "10.9");
    SAYS("GET b.test / @8.8.8.8", "outside the `addresses`");
    SAYS("GET b.test / @10.9.8.7 @10.1.0.0/16", "upstream.private_ranges");
    OMITS("GET b.test / @10.9.8.7 @10.1.0.0/16", "10.");
    SAYS("GET a.test / @169.254.169.254", "no rule can open");
    SAYS("169.254.169.254", "No rule can open");
}

TEST(the_request_stays_text_and_stays_short) {
    GIVEN({.allow = "a.test", .paths = "/x"});
    SAYS("GET a.test /\x1b[2J\xff", "/%1B[2J%FF on");
    OMITS("GET a.test /a\"]}", "paths: [");
    OMITS("GET a.test /**", "paths: [");
    OMITS("get a.test /y", "methods: [");
    const char *long_request = arena_format(&fixture.arena, "GET a.test /%060000d", 0);
    assert_in_range(strlen(explain(&fixture, long_request)), 200, 600);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_says_what_was_refused_what_came_nearest_and_what_would_allow_it),
        cmocka_unit_test(it_names_each_kind_of_miss),
        cmocka_unit_test(it_gives_a_denial_its_place_and_reason),
        cmocka_unit_test(it_shows_the_reading_that_was_refused),
        cmocka_unit_test(it_explains_an_address_without_giving_it_away),
        cmocka_unit_test(the_request_stays_text_and_stays_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
