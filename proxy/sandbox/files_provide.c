// The files that the gateway gives a sandbox, shown wherever programs look for them.
#include <stdlib.h>

#include "sandbox/files_bind.h"
#include "sandbox/files_layout.h"

#define PROVIDED RUN_DIRECTORY "/tollhouse-sandbox"
#define BUNDLE PROVIDED "/ca-bundle.pem"
#define RESOLVER PROVIDED "/resolv.conf"

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                // Debian, Alpine, Arch
    "/etc/pki/tls/certs/ca-bundle.crt",                  // Red Hat
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Red Hat
    "/etc/ssl/ca-bundle.pem",                            // SUSE
    "/etc/ssl/cert.pem",                                 // Alpine
};

const char *files_bundle_path(void) {
    return BUNDLE;
}

// At the end of any links, so that every other name of the file leads to the bundle too.
static bool provide_bundle(struct error *error) {
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(system_bundles); i++)
        if (realpath(system_bundles[i], path) && file_mode(path) && !bind_tree(BUNDLE, path, error))
            return false;
    return true;
}

// On the link itself, if it is one: it usually leads into the host's /run, which is gone.
static bool provide_resolver(struct error *error) {
    static const char path[] = "/etc/resolv.conf";
    return !file_exists(path) || bind_tree(RESOLVER, path, error);
}

// All may read them: apt downloads as a user of its own.
bool files_provide(struct slice bundle, struct slice resolver, struct error *error) {
    if (mkdir(PROVIDED, 0755) != 0 || chmod(PROVIDED, 0755) != 0)
        return bind_fail(error, "make", PROVIDED);
    return file_write(BUNDLE, bundle, 0644, error) && file_write(RESOLVER, resolver, 0644, error) &&
           bind_read_only(PROVIDED, PROVIDED, error) && provide_bundle(error) &&
           provide_resolver(error);
}
