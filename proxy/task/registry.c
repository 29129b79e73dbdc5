// A task moves through three lists, which own it: live, unsaved (ended, but the store does not know
// yet) and remembered. After that it is in the store alone, where it keeps its ID from being
// reused.
#include "task/registry.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "task/archive.h"
#include "task/deadlines.h"
#include "task/directory.h"
#include "task/names.h"

enum {
    SAVE_RETRY_US = 1000 * 1000,
    RANDOM_ID_SIZE = sizeof "t-" + 16,
    STRANGER_PACES = 64, // so that any number of unknown sources have a bounded pace together
};

struct registry {
    struct directory directory;
    _Atomic uint64_t endings;
    struct pace strangers[STRANGER_PACES];

    struct archive archive;
    struct audit_lane *audit;
    const char *config_hash;
    struct list live, unsaved, remembered;
    size_t remembered_count;
    struct deadlines deadlines; // of the live
    int64_t retry_us;           // 0 unless the last save failed
    int64_t names_retry_us;     // likewise, for names
};

static struct task *task_at(struct list_node *node) {
    return node ? OWNER_OF(node, struct task, node) : NULL;
}

static void move(struct task *task, struct list *list) {
    list_remove(&task->node);
    list_append(list, &task->node);
}

static void release_all(struct list *tasks) {
    LIST_EACH(node, tasks)
        task_release(task_at(node));
}

static void record_event(struct registry *registry, const char *event, const struct task *task,
                         struct slice by, int64_t now_ms) {
    struct record record = {.time_ms = now_ms,
                            .kind = RECORD_EVENT,
                            .task = task->id,
                            .tenant = task->tenant,
                            .policy = task->policy,
                            .config = registry->config_hash,
                            .event = event,
                            .by = by};
    record_new_id(record.id);
    audit_write(registry->audit, &record);
}

static void remember(struct registry *registry, struct task *task) {
    move(task, &registry->remembered);
    registry->remembered_count++;
}

// Takes over the caller's reference, unless there is no memory.
static bool adopt(struct registry *registry, struct task *task) {
    if (!directory_add(&registry->directory, task))
        return false;
    if (task->ended_ms) {
        remember(registry, task);
    } else if (deadlines_add(&registry->deadlines, task)) {
        move(task, &registry->live);
    } else {
        directory_remove(&registry->directory, task);
        return false;
    }
    return true;
}

static void forget(struct registry *registry, struct task *task) {
    directory_remove(&registry->directory, task);
    list_remove(&task->node);
    task_release(task);
}

static bool load(struct registry *registry, struct error *error) {
    struct list tasks;
    list_init(&tasks);
    bool loaded =
        archive_load(&registry->archive, clock_now_ms() - REGISTRY_REMEMBER_MS, &tasks, error);
    LIST_EACH(node, &tasks)
        loaded = loaded && (adopt(registry, task_at(node)) || error_no_memory(error));
    release_all(&tasks);
    return loaded && archive_load_names(&registry->archive, &registry->directory, error);
}

struct registry *registry_open(const struct registry_options *options, struct error *error) {
    struct registry *registry = calloc(1, sizeof *registry);
    if (!registry) {
        error_no_memory(error);
        return NULL;
    }
    registry->audit = options->audit;
    registry->config_hash = options->config_hash;
    directory_init(&registry->directory);
    list_init(&registry->live);
    list_init(&registry->unsaved);
    list_init(&registry->remembered);
    if (archive_open(&registry->archive, options->state_dir, &options->store_key, error) &&
        (options->is_private || load(registry, error)))
        return registry;
    registry_close(registry);
    return NULL;
}

static void save_names(struct registry *registry) {
    struct error error;
    bool saved = archive_save_names(&registry->archive, &registry->live, &error);
    if (!saved && !registry->names_retry_us)
        log_message("a restart would forget the newest stand-in addresses: %s", error.message);
    if (saved && registry->names_retry_us)
        log_message("the store works again, and has every stand-in address");
    registry->names_retry_us = saved ? 0 : clock_steady_us() + SAVE_RETRY_US;
}

void registry_close(struct registry *registry) {
    struct error error;
    save_names(registry);
    if (!registry_save(registry, &error)) {
        LIST_EACH(node, &registry->unsaved)
            log_message("the end of task %s was never saved: end it again after the next start",
                        task_at(node)->id.data);
    }
    release_all(&registry->live);
    release_all(&registry->unsaved);
    release_all(&registry->remembered);
    deadlines_free(&registry->deadlines);
    directory_free(&registry->directory);
    archive_close(&registry->archive);
    free(registry);
}

static void finish(struct registry *registry, struct task *task, int64_t ended_ms) {
    task->ended_ms = ended_ms;
    task->ended = true;
    registry->endings++;
    directory_free_sources(&registry->directory, task);
    deadlines_remove(&registry->deadlines, task);
    task_forget_names(task);
    move(task, &registry->unsaved);
}

static void finish_expired(struct registry *registry, int64_t now_ms) {
    struct task *task;
    while ((task = deadlines_first(&registry->deadlines)) && task->expires_ms <= now_ms) {
        finish(registry, task, task->expires_ms);
        record_event(registry, "task_expired", task, SLICE("gateway"), now_ms);
    }
}

void registry_end(struct registry *registry, struct task *task, struct slice by, int64_t now_ms) {
    if (task->expires_ms <= now_ms)
        finish_expired(registry, now_ms);
    if (task->ended)
        return;
    finish(registry, task, now_ms);
    record_event(registry, "task_ended", task, by, now_ms);
}

bool registry_flush_events(struct registry *registry) {
    return audit_flush(registry->audit);
}

bool registry_save(struct registry *registry, struct error *error) {
    // Events go first if they can: after a crash, nothing would record an end that the store has.
    if (list_first(&registry->unsaved))
        audit_flush(registry->audit);
    bool saved = archive_end(&registry->archive, &registry->unsaved, error);
    if (!saved && !registry->retry_us)
        log_message("tasks have ended but that is not saved yet: %s", error->message);
    if (saved && registry->retry_us)
        log_message("the store works again, and has every task's end");
    registry->retry_us = saved ? 0 : clock_steady_us() + SAVE_RETRY_US;
    if (saved) {
        // An attachment may hold keys, and its task has no client left to tell.
        LIST_EACH(node, &registry->unsaved)
            (task_at(node)->attachment ? forget : remember)(registry, task_at(node));
    }
    return saved;
}

void registry_expire(struct registry *registry, int64_t now_ms) {
    struct error error;
    finish_expired(registry, now_ms);
    if (clock_steady_us() < registry->retry_us || !registry_save(registry, &error))
        return;
    if (clock_steady_us() >= registry->names_retry_us)
        save_names(registry);
    LIST_EACH(node, &registry->remembered) {
        if (registry->remembered_count <= REGISTRY_REMEMBER_MOST &&
            task_at(node)->ended_ms > now_ms - REGISTRY_REMEMBER_MS)
            break;
        forget(registry, task_at(node));
        registry->remembered_count--;
    }
}

static void fill_randomly(char *text, size_t size, struct slice prefix) {
    random_hex(text, size);
    memcpy(text, prefix.data, prefix.length);
}

static struct task *make_task(const struct task_spec *spec, int64_t now_ms) {
    char id[RANDOM_ID_SIZE];
    struct task_facts facts = spec->facts;
    if (facts.id.length == 0) {
        fill_randomly(id, sizeof id, SLICE("t-"));
        facts.id = slice_of(id);
    }
    struct task *task = task_new(&facts);
    if (!task)
        return NULL;
    fill_randomly(task->token, sizeof task->token, SLICE(TOKEN_PREFIX));
    _Static_assert(sizeof TASK_FIXED_STEM == sizeof task->stem, "it must pass for any other stem");
    fill_randomly(task->stem, sizeof task->stem,
                  spec->has_fixed_stem ? SLICE(TASK_FIXED_STEM) : SLICE(PLACEHOLDER_PREFIX));
    task->attachment = spec->attachment;
    task->created_ms = now_ms;
    task->expires_ms = now_ms + spec->ttl_ms;
    return task;
}

static bool refuse_used_id(const struct task *task, struct error *error) {
    return error_set(error, "the task ID %s has been used, and an ID is never used twice",
                     task->id.data);
}

static bool check_free(struct registry *registry, const struct task *task, struct error *error) {
    struct task *owner = directory_find_id(&registry->directory, task->id);
    if (owner)
        refuse_used_id(task, error);
    for (size_t i = 0; !owner && i < task->source_count; i++) {
        char text[ADDRESS_TEXT_SIZE];
        owner = directory_find_source(&registry->directory, &task->sources[i]);
        if (owner)
            error_set(error, "the source %s belongs to the live task %s: end that one first",
                      address_format(&task->sources[i], text), owner->id.data);
    }
    bool is_free = owner == NULL;
    task_release(owner);
    return is_free;
}

// Memory is found first, so that nothing can fail once the store has the task. Until then it
// counts as ended, and no client can use it.
static enum creation enter(struct registry *registry, struct task *task, struct error *error) {
    if (!check_free(registry, task, error))
        return CREATION_CONFLICT;
    task->ended = true;
    if (!adopt(registry, task)) {
        error_no_memory(error);
        return CREATION_NO_MEMORY;
    }
    bool taken;
    if (archive_add(&registry->archive, task, &taken, error)) {
        task->ended = false;
        return CREATION_DONE;
    }
    deadlines_remove(&registry->deadlines, task);
    directory_remove(&registry->directory, task);
    list_remove(&task->node);
    if (taken)
        refuse_used_id(task, error);
    return taken ? CREATION_CONFLICT : CREATION_NO_STORE;
}

enum creation registry_create(struct registry *registry, const struct task_spec *spec,
                              struct slice by, int64_t now_ms, struct task **task,
                              struct error *error) {
    if (!task_spec_check(spec, error))
        return CREATION_INVALID;
    if (audit_health(registry->audit) != AUDIT_HEALTHY) {
        error_set(error, "no task is made while the audit log cannot be written");
        return CREATION_NO_AUDIT;
    }
    // Endings go first, or a crash could leave the store with two live owners of one source.
    finish_expired(registry, now_ms);
    if (!registry_save(registry, error))
        return CREATION_NO_STORE;
    struct task *made = make_task(spec, now_ms);
    if (!made) {
        error_no_memory(error);
        return CREATION_NO_MEMORY;
    }
    enum creation creation = enter(registry, made, error);
    if (creation != CREATION_DONE) {
        made->attachment = NULL;
        task_release(made);
        return creation;
    }
    record_event(registry, "task_created", made, by, now_ms);
    if (!audit_flush(registry->audit)) {
        made->attachment = NULL; // no worker has seen it
        registry_end(registry, made, SLICE("gateway"), now_ms);
        error_set(error, "the audit log cannot be written, so the new task %s has been ended",
                  made->id.data);
        return CREATION_NO_AUDIT;
    }
    *task = made;
    return CREATION_DONE;
}

struct task *registry_next(const struct registry *registry, const struct task *previous) {
    struct list_node *next = (previous ? &previous->node : &registry->live.ends)->next;
    return next == &registry->live.ends ? NULL : task_at(next);
}

bool registry_find(struct registry *registry, struct slice id, struct task **task,
                   struct error *error) {
    *task = directory_find_id(&registry->directory, id);
    if (!*task && !archive_find(&registry->archive, id, task, error))
        return false;
    // A write that reported failure may have reached the store all the same. It made no live task.
    if (*task && !list_is_linked(&(*task)->node))
        (*task)->ended = true;
    return true;
}

struct task *registry_find_by_login(struct registry *registry, struct slice id,
                                    struct slice token) {
    struct task *task = directory_find_id(&registry->directory, id);
    if (task && task_has_token(task, token))
        return task;
    task_release(task);
    return NULL;
}

struct task *registry_find_by_stem(struct registry *registry, struct slice stem) {
    struct task *task = directory_find_stem(&registry->directory, stem);
    if (task && !task->attachment && task_has_stem(task, stem))
        return task;
    task_release(task);
    return NULL;
}

struct task *registry_find_by_source(struct registry *registry, const struct address *source) {
    struct task *task = directory_find_source(&registry->directory, source);
    if (task && task_is_live(task, clock_now_ms()))
        return task;
    task_release(task);
    return NULL;
}

struct pace *registry_stranger_pace(struct registry *registry, const struct address *source) {
    return &registry->strangers[XXH3_64bits(source->bytes, sizeof source->bytes) % STRANGER_PACES];
}

uint64_t registry_endings(const struct registry *registry) {
    return registry->endings;
}
