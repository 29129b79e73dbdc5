#include "sandbox/variables.h"
#include "unit.h"

// Put together here, so that no scanner takes this file for a leak.
#define RANDOM "0a1B2c3D4e5F6g7H8i9J"

static void check(const char *const *entries, size_t count, bool wanted) {
    for (size_t i = 0; i < count; i++) {
        struct slice name, value;
        slice_split(slice_of(entries[i]), '=', &name, &value);
        if (variable_is_sensitive(name, value) != wanted)
            fail_msg("%s should be %s", entries[i], wanted ? "hidden" : "passed");
    }
}

TEST(names_of_credentials_are_sensitive) {
    static const char *const names[] = {
        "TOKEN",
        "GITHUB_TOKEN",
        "gh_token",
        "NGROK_AUTHTOKEN",
        "TOKEN_2",
        "CLIENT_SECRET",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_ACCESS_KEY_ID",
        "OPENAI_API_KEY",
        "API_KEY_PROD",
        "MY_APIKEY",
        "STRIPE_KEY",
        "PGPASSWORD",
        "MYSQL_PWD",
        "DB_PASS",
        "GITHUB_PAT",
        "npm_config__auth",
        "npm_config_//registry.test/:_authToken",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "SSH_AUTH_SOCK",
        "DBUS_SESSION_BUS_ADDRESS",
        "OP_SESSION_work",
    };
    check(names, COUNT_OF(names), true);
}

TEST(values_that_hold_credentials_are_sensitive) {
    static const char *const entries[] = {
        "DATABASE_URL=postgres://app:hunter2@db.test/app",
        "CACHE=redis://:hunter2@cache.test",
        "INDEXES=https://a.test/simple https://me:pw@b.test/simple",
        ("REMOTE=https://ghp_" RANDOM "@git.test/a"),
        ("MODEL=sk-ant-" RANDOM),
        ("HEADERS=Authorization: Bearer hf_" RANDOM),
        ("DEPLOY=-----BEGIN OPENSSH PRIVATE "
         "KEY-----\nabc"),
    };
    check(entries, COUNT_OF(entries), true);
}

TEST(ordinary_variables_pass) {
    static const char *const entries[] = {
        "=",
        "TOKENIZERS_PARALLELISM=false",
        "MAX_TOKENS=4096",
        "PWD=/home/me",
        "OLDPWD=/",
        "GIT_AUTHOR_NAME=Me",
        "GIT_CONFIG_KEY_0=user.name",
        "KEYMAP=us",
        "SSH_ASKPASS=/bin/ask",
        "AUTH_URL=https://a.test:8443/me@b",
        "REMOTE=ssh://git@git.test:22/a",
        "TZ=Asia/Tokyo",
        "LINK=https://a.test:80?to=me@b.test",
        "EVENT=npm_config_user_agent_and_more",
        "CUT=a://",
        ("PATH=/usr/bin:/home/me/sk-" RANDOM "/bin"),
        ("JOB=task-" RANDOM),
    };
    check(entries, COUNT_OF(entries), false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_of_credentials_are_sensitive),
        cmocka_unit_test(values_that_hold_credentials_are_sensitive),
        cmocka_unit_test(ordinary_variables_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
