#include "sandbox/variables.h"

enum {
    KEY_LENGTH_LEAST = 16 // after its prefix
};

// Each list ends with NULL.
static const char *const whole_names[] = {
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "GPG_AGENT_INFO",
    "DBUS_SESSION_BUS_ADDRESS",
    "KRB5CCNAME",
    "XAUTHORITY",
    "DOCKER_AUTH_CONFIG",
    "VSCODE_GIT_IPC_HANDLE",
    "BW_SESSION",
    "SSHPASS",
    NULL,
};
// A word anywhere in the name that ends with one of these, as in PGPASSWORD and _authToken.
static const char *const endings[] = {
    "TOKEN",       "SECRET", "SECRETS",   "PASSWORD",  "PASSWD",     "PASSPHRASE", "CREDENTIAL",
    "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", NULL,
};
// These have other meanings too, except as the last of several words.
static const char *const last_words[] = {"KEY", "PASS",  "PWD",    "PAT", "AUTH",
                                         "JWT", "CREDS", "COOKIE", "DSN", NULL};
static const char *const kinds_of_key[] = {"API", "ACCESS", "PRIVATE", "SIGNING", "SSH", NULL};

static const char *const key_prefixes[] = {
    "sk-",  "sk_live_", "sk_test_",    "rk_live_", "ghp_",    "gho_",  "ghu_",
    "ghs_", "ghr_",     "github_pat_", "glpat-",   "xoxb-",   "xoxp-", "xapp-",
    "hf_",  "npm_",     "pypi-",       "AKIA",     "ASIA",    "AIza",  "ya29.",
    "gsk_", "xai-",     "hvs.",        "tskey-",   "dop_v1_", "eyJ",   NULL,
};

static bool is_among(struct slice word, const char *const *list) {
    for (; *list; list++)
        if (slice_equal_folded(word, slice_of(*list)))
            return true;
    return false;
}

static bool has_ending(struct slice word) {
    for (const char *const *ending = endings; *ending; ending++) {
        struct slice wanted = slice_of(*ending);
        if (word.length >= wanted.length &&
            slice_equal_folded(slice_after(word, word.length - wanted.length), wanted))
            return true;
    }
    return false;
}

// Takes the next run of letters off `rest`. It is empty after the last.
static struct slice next_word(struct slice *rest) {
    while (rest->length && !ascii_is_letter(rest->data[0]))
        *rest = slice_after(*rest, 1);
    size_t length = 0;
    while (length < rest->length && ascii_is_letter(rest->data[length]))
        length++;
    struct slice word = slice_first(*rest, length);
    *rest = slice_after(*rest, length);
    return word;
}

static bool name_is_sensitive(struct slice name) {
    if (is_among(name, whole_names) || slice_starts_with(name, SLICE("OP_SESSION_")))
        return true;
    struct slice previous = {0};
    for (struct slice word; (word = next_word(&name)).length; previous = word) {
        if (has_ending(word) || (previous.length && !name.length && is_among(word, last_words)) ||
            (slice_equal_folded(word, SLICE("KEY")) && is_among(previous, kinds_of_key)))
            return true;
    }
    return false;
}

// `text` follows a "://".
static bool starts_with_password(struct slice text) {
    struct slice login, host, user, password;
    struct slice authority = slice_until(slice_until(slice_until(text, '/'), ' '), '?');
    return slice_split(authority, '@', &login, &host) &&
           slice_split(login, ':', &user, &password) && password.length;
}

// A key is long and random, so it has a digit or a capital, as "npm_config_user_agent" does not.
static bool looks_random(struct slice text) {
    bool mixed = false;
    size_t length = 0;
    for (; length < text.length; length++) {
        char c = text.data[length];
        if (!ascii_is_letter(c) && !ascii_is_digit(c) && c != '-' && c != '_')
            break;
        mixed = mixed || ascii_is_digit(c) || c != ascii_lower(c);
    }
    return mixed && length >= KEY_LENGTH_LEAST;
}

static bool starts_with_key(struct slice text) {
    for (const char *const *prefix = key_prefixes; *prefix; prefix++) {
        struct slice rest = text;
        if (slice_skip(&rest, slice_of(*prefix)) && looks_random(rest))
            return true;
    }
    return false;
}

static bool value_is_sensitive(struct slice value) {
    // Not after a slash, so that a directory's name does not cost the command its PATH.
    bool at_start = true;
    for (; value.length; value = slice_after(value, 1)) {
        struct slice rest = value;
        if ((at_start && starts_with_key(value)) ||
            slice_starts_with(value, SLICE("PRIVATE KEY-----")) ||
            (slice_skip(&rest, SLICE("://")) &&
             (starts_with_password(rest) || starts_with_key(rest))))
            return true;
        at_start = slice_contains(SLICE(" \t\n\"',:;="), value.data[0]);
    }
    return false;
}

bool variable_is_sensitive(struct slice name, struct slice value) {
    return name_is_sensitive(name) || value_is_sensitive(value);
}
