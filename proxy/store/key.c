#include "store/key.h"

#include "base/file.h"
#include "base/random.h"

enum {
    KEY_FILE_MOST = 16 * 1024
};

// No task can have this as its ID.
static const struct slice check_owner = SLICE_INIT("key check");

static bool make_key_file(const char *path, struct error *error) {
    char material[SEAL_MATERIAL_LEAST];
    random_fill(material, sizeof material);
    bool written = file_write(path, (struct slice){material, sizeof material}, 0600, error);
    explicit_bzero(material, sizeof material);
    return written;
}

static bool read_key(const char *path, struct seal_key *key, struct error *error) {
    SCOPED(buffer_wipe) struct buffer material = {0};
    if (!file_read(path, KEY_FILE_MOST, &material, error))
        return error_wrap(error, "store_key");
    return seal_derive_key(buffer_slice(&material), key, error) ||
           error_wrap(error, "cannot use %s as store_key", path);
}

static bool adopt_key(struct store *store, const char *path, struct seal_key *key,
                      struct error *error) {
    char check[SEAL_OVERHEAD];
    return read_key(path, key, error) && seal_close(key, check_owner, SLICE(""), check, error) &&
           store_set_key_check(store, (struct slice){check, sizeof check}, error);
}

static bool refuse_key(const struct store *store, const char *path, const char *problem,
                       struct error *error) {
    return error_set(error,
                     "the store_key %s %s: put back the key that %s was sealed with, or move that "
                     "store away to start with no tasks",
                     path, problem, store_name(store));
}

bool store_load_key(struct store *store, const char *file, const char *state_dir,
                    struct seal_key *key, struct error *error) {
    char own[PATH_MAX];
    SCOPED(buffer_free) struct buffer check = {0};
    if (!file_join(own, state_dir, "store.key", error) ||
        !store_get_key_check(store, &check, error))
        return false;
    const char *path = file ? file : own;
    if (buffer_length(&check) == 0)
        return (file || file_exists(own) || make_key_file(own, error)) &&
               adopt_key(store, path, key, error);
    if (!file_exists(path))
        return refuse_key(store, path, "is missing", error);
    char nothing;
    return read_key(path, key, error) &&
           (seal_open(key, check_owner, buffer_slice(&check), &nothing, 0) ||
            refuse_key(store, path, "is the wrong key", error));
}
