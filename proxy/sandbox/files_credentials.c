// Where the usual tools keep their logins.
#include <stdio.h>
#include <stdlib.h>

#include "sandbox/files_layout.h"

enum {
    NAMES_LIMIT = 32
};

// A variable moves a base, but a login may remain in the usual one: both are searched.
static const struct base {
    const char *usual;              // below the home directory
    const char *variable;           // or NULL
    const char *names[NAMES_LIMIT]; // "." is the base itself
} bases[] = {
    {".",
     NULL,
     {".ssh",
      ".aws",
      ".kube",
      ".oci",
      ".netrc",
      ".git-credentials",
      ".pypirc",
      ".pgpass",
      ".my.cnf",
      ".s3cfg",
      ".boto",
      ".vault-token",
      ".password-store",
      ".yarnrc.yml",
      ".gem/credentials",
      ".terraform.d/credentials.tfrc.json",
      ".pulumi/credentials.json",
      ".kaggle/kaggle.json",
      ".databrickscfg",
      ".fly/config.yml",
      ".huggingface/token",
      ".gemini/oauth_creds.json",
      ".gemini/.env",
      ".qwen/oauth_creds.json",
      ".vibe/.env"}},
    {".config",
     "XDG_CONFIG_HOME",
     {"gh", "hub", "glab-cli", "gcloud", "doctl", "op", "git/credentials", "containers/auth.json",
      "composer/auth.json", "pypoetry/auth.toml", "rclone/rclone.conf", "sops/age",
      "github-copilot"}},
    {".local/share", "XDG_DATA_HOME", {"keyrings", "kwalletd", "opencode/auth.json"}},
    {".cache", "XDG_CACHE_HOME", {"huggingface/token", "huggingface/stored_tokens"}},
    {".cache/huggingface", "HF_HOME", {"token", "stored_tokens"}},
    {".cargo", "CARGO_HOME", {"credentials", "credentials.toml"}},
    {".docker", "DOCKER_CONFIG", {"config.json"}},
    {".claude", "CLAUDE_CONFIG_DIR", {".credentials.json"}},
    {".codex", "CODEX_HOME", {"auth.json"}},
    {".config/gh", "GH_CONFIG_DIR", {"hosts.yml"}},
    {".config/gcloud", "CLOUDSDK_CONFIG", {"."}},
    {".azure", "AZURE_CONFIG_DIR", {"."}},
    {".gnupg", "GNUPGHOME", {"."}},
    {".npmrc", "NPM_CONFIG_USERCONFIG", {"."}},
    {".netrc", "NETRC", {"."}},
    {".kube/config", "KUBECONFIG", {"."}},
    {".aws/credentials", "AWS_SHARED_CREDENTIALS_FILE", {"."}},
    {".config/gcloud/application_default_credentials.json",
     "GOOGLE_APPLICATION_CREDENTIALS",
     {"."}},
};

static bool add_credential(struct layout *layout, const char *path, struct error *error) {
    SCOPED(route_free) struct route route = {0};
    if (!route_follow_fully(&route, path, error))
        return error_wrap(error, "cannot hide %s", path);
    if (route.end != ROUTE_FOUND || path_set_covers(&layout->exposed, route.path) ||
        !(S_ISREG(route.status.st_mode) || S_ISDIR(route.status.st_mode)))
        return true;
    if (path_within(layout->working_directory, route.path))
        return error_set(error,
                         "the working directory is in %s, which holds credentials: change to "
                         "another directory, or pass it in with --expose %s",
                         route.path, route.path);
    return layout_add(layout, &layout->emptied, &route, error);
}

static bool add_base(struct layout *layout, const struct base *base, const char *directory,
                     struct error *error) {
    char path[PATH_MAX];
    for (size_t i = 0; i < NAMES_LIMIT && base->names[i]; i++)
        if (!file_join(path, directory, base->names[i], error) ||
            !add_credential(layout, path, error))
            return false;
    return true;
}

// Some tools expand a tilde for themselves.
static bool add_named(struct layout *layout, const struct base *base, struct slice text,
                      struct paths homes, struct error *error) {
    char expanded[PATH_MAX], path[PATH_MAX];
    if (homes.count && slice_starts_with(text, SLICE("~/")) &&
        snprintf(expanded, sizeof expanded, "%s%.*s", homes.items[0],
                 SLICE_FORMAT(slice_after(text, 1))) < PATH_MAX)
        text = slice_of(expanded);
    return !layout_locate(layout, text, path) || add_base(layout, base, path, error);
}

// A variable may hold a list, as KUBECONFIG does, or one path with a colon in it.
static bool add_moved(struct layout *layout, const struct base *base, struct paths homes,
                      struct error *error) {
    struct slice value = slice_of(base->variable ? getenv(base->variable) : NULL);
    for (struct slice rest = value, item; slice_next(&rest, ':', &item);)
        if (!add_named(layout, base, item, homes, error))
            return false;
    return !slice_contains(value, ':') || add_named(layout, base, value, homes, error);
}

bool layout_add_credentials(struct layout *layout, struct paths homes, struct error *error) {
    char usual[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        for (size_t k = 0; k < homes.count; k++)
            if (!file_join(usual, homes.items[k], bases[i].usual, error) ||
                !add_base(layout, &bases[i], usual, error))
                return false;
        if (!add_moved(layout, &bases[i], homes, error))
            return false;
    }
    return true;
}
