#include "task/environment.h"

#include "secret/secret.h"

// Programs differ over which case they read, and which wins. Both are set, so that neither can be
// inherited. npm's own settings come before the common ones.
static const char *const proxy_variables[] = {
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NPM_CONFIG_PROXY",
    "npm_config_proxy",
    "NPM_CONFIG_HTTPS_PROXY",
    "npm_config_https_proxy",
};

// Empty: no host goes around the gateway, not even loopback.
static const char *const bypass_variables[] = {"NO_PROXY", "no_proxy", "NPM_CONFIG_NOPROXY",
                                               "npm_config_noproxy"};

// Most of these replace the trust store, which is why the bundle has the public roots as well.
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "npm_config_cafile",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "DENO_CERT",
    "NIX_SSL_CERT_FILE",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
};

static bool set(json_t *environment, const char *name, const char *value) {
    return json_object_set_new(environment, name, json_string(value)) == 0;
}

static bool set_all(json_t *environment, const char *const *names, size_t count,
                    const char *value) {
    for (size_t i = 0; i < count; i++)
        if (!set(environment, names[i], value))
            return false;
    return true;
}

static bool set_placeholders(json_t *environment, const struct task *task,
                             const struct policy *policy) {
    for (size_t i = 0; i < policy->secret_count; i++) {
        const struct secret *secret = policy->secrets[i];
        char placeholder[PLACEHOLDER_SIZE];
        secret_placeholder(secret, task->stem, placeholder);
        if (secret->variable && !set(environment, secret->variable, placeholder))
            return false;
    }
    return true;
}

json_t *task_environment(const struct task *task, const struct policy *policy,
                         const char *proxy_url, const char *ca_bundle) {
    json_auto_t *environment = json_object();
    // Placeholders go first, so that a secret's variable cannot displace one that leads here.
    bool complete =
        set(environment, "TOLLHOUSE_TASK", task->id.data) &&
        set_placeholders(environment, task, policy) &&
        set_all(environment, proxy_variables, COUNT_OF(proxy_variables), proxy_url) &&
        set_all(environment, bypass_variables, COUNT_OF(bypass_variables), "") &&
        // Without this, Node's fetch ignores the proxy variables.
        set(environment, "NODE_USE_ENV_PROXY", "1") &&
        // Without this, git first asks with no login, and each fetch leaves a refusal on record.
        set(environment, "GIT_HTTP_PROXY_AUTHMETHOD", "basic") &&
        set_all(environment, bundle_variables, COUNT_OF(bundle_variables), ca_bundle);
    return complete ? json_incref(environment) : NULL;
}
