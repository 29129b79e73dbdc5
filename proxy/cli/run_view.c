// What the command of `tollhouse run` may see of this machine's files and variables.
#include <stdlib.h>
#include <unistd.h>

#include "cli/run.h"
#include "sandbox/variables.h"
#include "settings/derive.h"
#include "settings/places.h"
#include "task/environment.h"

enum {
    FIXED_PATHS = 16, // beside those of secrets and options
    SHORTEST_KEY = 8, // anything shorter could be in another variable by chance
};

struct path_list {
    const char **items;
    size_t count;
};

struct planning {
    struct arena *arena;
    char directory[PATH_MAX];
    bool has_failed;
};

// `path` may be NULL.
static void add(struct planning *planning, struct path_list *list, const char *path) {
    if (!path || !*path)
        return;
    if (path[0] != '/') {
        bool is_known = planning->directory[0] == '/';
        path = is_known ? arena_format(planning->arena, "%s/%s", planning->directory, path) : NULL;
    }
    planning->has_failed |= !path;
    list->items[list->count++] = path;
}

// The final slash has the sandbox make one that is missing, so that the command cannot.
static void add_directory(struct planning *planning, struct path_list *list, const char *path,
                          const char *below) {
    const char *marked = path ? arena_format(planning->arena, "%s%s/", path, below) : NULL;
    planning->has_failed |= path && !marked;
    add(planning, list, marked);
}

static const struct secret *source_at(const struct settings *settings, size_t index) {
    if (index < settings->secret_count)
        return &settings->secrets[index];
    const struct parent *parent = settings->upstream.proxy;
    return index == settings->secret_count && parent && parent->login.source.source_name
               ? &parent->login.source
               : NULL;
}

static void list_hidden(struct planning *planning, const struct settings *settings,
                        struct path_list *list) {
    struct error none; // with no home, there is no default
    add_directory(planning, list, settings->state_dir, "");
    // A later `run` without this configuration would trust what it found there.
    add_directory(planning, list, places_state_dir(NULL, planning->arena, &none), "");
    add(planning, list, settings->ca_key.path);
    add(planning, list, settings->store_key.path);
    add(planning, list, settings->listen.tls.key.path);
    const struct secret *secret;
    for (size_t i = 0; (secret = source_at(settings, i)); i++)
        if (secret->source == SECRET_FROM_FILE)
            add(planning, list, secret->source_name);
    if (settings->upstream.proxy && settings->upstream.proxy->login.in_url.length)
        add(planning, list, settings->file);
}

static void list_frozen(struct planning *planning, const struct settings *settings,
                        struct path_list *list) {
    char program[PATH_MAX];
    add(planning, list, settings->file);
    add(planning, list, getenv("TOLLHOUSE_CONFIG"));
    add_directory(planning, list, "/etc/tollhouse", "");
    add_directory(planning, list, places_home(), "/.config/tollhouse");
    add(planning, list, settings->ca_certificate.path);
    add(planning, list, settings->listen.tls.certificate.path);
    add(planning, list, settings->upstream.ca_file.path);
    if (realpath("/proc/self/exe", program)) {
        const char *copy = arena_copy(planning->arena, slice_of(program));
        planning->has_failed |= !copy;
        add(planning, list, copy);
    }
}

bool run_plan_files(const struct invocation *invocation, struct arena *arena,
                    struct file_plan *plan, struct error *error) {
    const struct settings *settings = invocation->settings;
    struct planning planning = {.arena = arena};
    size_t most = FIXED_PATHS + settings->secret_count + invocation->given_count;
    struct path_list hidden = {ARENA_NEW(arena, const char *, most), 0};
    struct path_list frozen = {ARENA_NEW(arena, const char *, most), 0};
    struct path_list exposed = {ARENA_NEW(arena, const char *, most), 0};
    if (!hidden.items || !frozen.items || !exposed.items)
        return error_no_memory(error);
    if (!getcwd(planning.directory, sizeof planning.directory))
        return error_set_errno(error, "cannot find the working directory");
    list_hidden(&planning, settings, &hidden);
    list_frozen(&planning, settings, &frozen);
    size_t cursor = 0;
    for (const char *what; (what = invocation_next(invocation, "expose", &cursor));)
        if (strchr(what, '/') || what[0] == '.')
            add(&planning, &exposed, what);
    *plan = (struct file_plan){.hidden = {hidden.items, hidden.count},
                               .frozen = {frozen.items, frozen.count},
                               .exposed = {exposed.items, exposed.count},
                               .home = places_home()};
    return !planning.has_failed || error_no_memory(error);
}

static bool is_exposed(const struct invocation *invocation, struct slice name) {
    size_t cursor = 0;
    for (const char *what; (what = invocation_next(invocation, "expose", &cursor));)
        if (slice_equal(slice_of(what), name))
            return true;
    return false;
}

bool run_preset_reads(const struct invocation *invocation, struct slice name) {
    size_t cursor = 0;
    for (const char *preset; (preset = invocation_next(invocation, "preset", &cursor));)
        if (preset_reads_variable(preset, name))
            return true;
    return false;
}

static bool contains(struct slice value, struct slice key) {
    key = slice_trim(key);
    return key.length >= SHORTEST_KEY && value.length >= key.length &&
           memmem(value.data, value.length, key.data, key.length);
}

static bool is_source(const struct invocation *invocation, struct slice name) {
    const struct secret *secret;
    for (size_t i = 0; (secret = source_at(invocation->settings, i)); i++)
        if (secret->source == SECRET_FROM_ENVIRONMENT &&
            slice_equal(slice_of(secret->source_name), name))
            return true;
    return run_preset_reads(invocation, name);
}

// Whether a variable has one of the gateway's own keys: as its source, or in a copy of that.
static bool holds_key(const struct invocation *invocation, struct slice name, struct slice value) {
    for (char **entry = environ; *entry; entry++) {
        struct slice other, key;
        slice_split(slice_of(*entry), '=', &other, &key);
        if ((slice_equal(other, name) || contains(value, key)) && is_source(invocation, other))
            return true;
    }
    return false;
}

static bool is_passed(const struct invocation *invocation, const char *entry, json_t *added) {
    struct slice name, value;
    if (!slice_split(slice_of(entry), '=', &name, &value) ||
        json_object_getn(added, name.data, name.length) || holds_key(invocation, name, value))
        return false;
    // The gateway's own variables include those for a proxy, which the command cannot reach.
    return is_exposed(invocation, name) ||
           (!task_environment_reserves(name) && !variable_is_sensitive(name, value));
}

char **run_make_environment(const struct invocation *invocation, json_t *added,
                            struct arena *arena) {
    size_t most = json_object_size(added), count = 0;
    for (char **entry = environ; *entry; entry++)
        most++;
    char **environment = ARENA_NEW(arena, char *, most + 1);
    if (!environment)
        return NULL;
    for (char **entry = environ; *entry; entry++)
        if (is_passed(invocation, *entry, added))
            environment[count++] = *entry;
    for (void *at = json_object_iter(added); at; at = json_object_iter_next(added, at)) {
        environment[count] = arena_format(arena, "%s=%s", json_object_iter_key(at),
                                          json_string_value(json_object_iter_value(at)));
        if (!environment[count++])
            return NULL;
    }
    return environment;
}
