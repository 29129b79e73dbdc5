// What the command of `tollhouse run` may see of this machine's files and variables.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/run.h"
#include "sandbox/files_route.h"
#include "sandbox/variables.h"
#include "settings/derive.h"
#include "settings/places.h"
#include "task/environment.h"

enum {
    USUAL_PATHS = 24, // the most in a list, beside those of secrets and options
    SHORTEST_KEY = 8, // anything shorter could be in another variable by chance
};

struct path_list {
    const char **items;
    size_t count;
};

struct planning {
    struct arena *arena;
    char directory[PATH_MAX];
    struct path_list hidden, frozen, exposed, homes;
    bool has_failed;
};

static struct paths paths_of(const struct path_list *list) {
    return (struct paths){list->items, list->count};
}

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

static const char *keep(struct planning *planning, const char *text) {
    const char *copy = text ? arena_copy(planning->arena, slice_of(text)) : NULL;
    planning->has_failed |= text && !copy;
    return copy;
}

// HOME may have been changed for this one command, and a later one would use the account's.
static void list_homes(struct planning *planning) {
    const char *home = keep(planning, places_home());
    const char *account = keep(planning, places_account_home());
    add(planning, &planning->homes, home);
    if (!slice_equal(slice_of(account), slice_of(home)))
        add(planning, &planning->homes, account);
}

// A later `run` with another configuration or environment would trust what it found in any of them.
static void list_state(struct planning *planning, const struct settings *settings) {
    struct path_list *list = &planning->hidden;
    struct error none; // with no home, there is no default
    add_directory(planning, list, settings->state_dir, "");
    add_directory(planning, list, places_state_dir(NULL, planning->arena, &none), "");
    add_directory(planning, list, PLACES_SYSTEM_STATE, "");
    for (size_t i = 0; i < planning->homes.count; i++)
        add_directory(planning, list, planning->homes.items[i], PLACES_USER_STATE);
}

static void list_keys(struct planning *planning, const struct settings *settings) {
    struct path_list *list = &planning->hidden;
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

// Whether the file, or the link that names it, is below the real path `directory`.
static bool lies_in(const char *file, const char *directory) {
    char real[PATH_MAX], parent[PATH_MAX];
    return realpath(file, real) &&
           (path_within(real, directory) ||
            (strlen(file) < PATH_MAX && realpath(path_parent(file, parent), real) &&
             path_within(real, directory)));
}

// It may hold the secrets of a configuration that was not read, so it shows only if it must.
static void add_config_place(struct planning *planning, struct paths in_use, const char *path,
                             const char *below) {
    char place[PATH_MAX], real[PATH_MAX];
    bool exists =
        snprintf(place, sizeof place, "%s%s", path, below) < PATH_MAX && realpath(place, real);
    add_directory(planning, &planning->frozen, path, below);
    for (size_t i = 0; exists && i < in_use.count; i++)
        if (in_use.items[i] && lies_in(in_use.items[i], real))
            return;
    add_directory(planning, &planning->hidden, path, below);
}

static void list_configuration(struct planning *planning, const struct settings *settings) {
    struct path_list *list = &planning->frozen;
    add(planning, list, settings->file);
    add(planning, list, settings->ca_certificate.path);
    add(planning, list, settings->listen.tls.certificate.path);
    add(planning, list, settings->upstream.ca_file.path);
    struct paths in_use = paths_of(list);
    add(planning, list, getenv("TOLLHOUSE_CONFIG"));
    add_config_place(planning, in_use, PLACES_SYSTEM_CONFIG, "");
    for (size_t i = 0; i < planning->homes.count; i++)
        add_config_place(planning, in_use, planning->homes.items[i], PLACES_USER_CONFIG);
}

static bool names_path(const char *exposed) {
    return strchr(exposed, '/') || exposed[0] == '.';
}

bool run_plan_files(const struct invocation *invocation, struct arena *arena,
                    struct file_plan *plan, struct error *error) {
    const struct settings *settings = invocation->settings;
    struct planning planning = {.arena = arena};
    size_t most = USUAL_PATHS + settings->secret_count + invocation->given_count;
    struct path_list *lists[] = {&planning.hidden, &planning.frozen, &planning.exposed,
                                 &planning.homes};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        lists[i]->items = ARENA_NEW(arena, const char *, most);
        if (!lists[i]->items)
            return error_no_memory(error);
    }
    if (!getcwd(planning.directory, sizeof planning.directory))
        return error_set_errno(error, "cannot find the working directory");
    list_homes(&planning);
    list_state(&planning, settings);
    list_keys(&planning, settings);
    list_configuration(&planning, settings);
    size_t cursor = 0;
    for (const char *what; (what = invocation_next(invocation, "expose", &cursor));)
        if (names_path(what))
            add(&planning, &planning.exposed, what);
    char program[PATH_MAX];
    *plan = (struct file_plan){.hidden = paths_of(&planning.hidden),
                               .frozen = paths_of(&planning.frozen),
                               .exposed = paths_of(&planning.exposed),
                               .homes = paths_of(&planning.homes),
                               .program = keep(&planning, realpath("/proc/self/exe", program))};
    return !planning.has_failed || error_no_memory(error);
}

void run_note_absent_exposures(const struct invocation *invocation) {
    size_t cursor = 0;
    for (const char *what; (what = invocation_next(invocation, "expose", &cursor));) {
        if (names_path(what) && access(what, F_OK) != 0)
            log_message("--expose %s does nothing: %s", what, strerror(errno));
        else if (!names_path(what) && !getenv(what))
            log_message("--expose %s does nothing: no such variable is set; for a file, write ./%s",
                        what, what);
    }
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

// Git refuses to work if one of the settings that this counts is missing.
static bool counts_dropped_setting(const struct invocation *invocation, const char *entry,
                                   json_t *added) {
    if (!slice_starts_with(slice_of(entry), SLICE("GIT_CONFIG_COUNT=")))
        return false;
    for (char **other = environ; *other; other++)
        if ((slice_starts_with(slice_of(*other), SLICE("GIT_CONFIG_KEY_")) ||
             slice_starts_with(slice_of(*other), SLICE("GIT_CONFIG_VALUE_"))) &&
            !is_passed(invocation, *other, added))
            return true;
    return false;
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
        if (is_passed(invocation, *entry, added) &&
            !counts_dropped_setting(invocation, *entry, added))
            environment[count++] = *entry;
    for (void *at = json_object_iter(added); at; at = json_object_iter_next(added, at)) {
        environment[count] = arena_format(arena, "%s=%s", json_object_iter_key(at),
                                          json_string_value(json_object_iter_value(at)));
        if (!environment[count++])
            return NULL;
    }
    return environment;
}
