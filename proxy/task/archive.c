#include "task/archive.h"

#include <stdlib.h>

#include "store/key.h"

// What is sealed. Its layout is part of the store's format.
struct stand_ins {
    char token[TOKEN_SIZE - 1];
    char stem[PLACEHOLDER_STEM_SIZE - 1];
};

struct reading {
    const struct archive *archive;
    struct list *tasks;
};

static void wipe(struct stand_ins *stand_ins) {
    explicit_bzero(stand_ins, sizeof *stand_ins);
}

bool archive_open(struct archive *archive, const char *state_dir, const char *key_file,
                  struct error *error) {
    archive->store = store_open(state_dir, error);
    return archive->store &&
           store_load_key(archive->store, key_file, state_dir, &archive->key, error);
}

void archive_close(struct archive *archive) {
    store_close(archive->store);
    seal_wipe_key(&archive->key);
}

bool archive_add(struct archive *archive, const struct task *task, bool *taken,
                 struct error *error) {
    SCOPED(wipe) struct stand_ins plain;
    memcpy(plain.token, task->token, sizeof plain.token);
    memcpy(plain.stem, task->stem, sizeof plain.stem);
    char sealed[sizeof plain + SEAL_OVERHEAD];
    struct stored_task row = {
        .id = task->id,
        .policy = task->policy,
        .tenant = task->tenant,
        .labels = task->labels,
        .sources = {(const char *)task->sources, task->source_count * sizeof *task->sources},
        .sealed = {sealed, sizeof sealed},
        .created_ms = task->created_ms,
        .expires_ms = task->expires_ms,
    };
    *taken = false;
    return seal_close(&archive->key, task->id, (struct slice){(const char *)&plain, sizeof plain},
                      sealed, error) &&
           store_add_task(archive->store, &row, taken, error);
}

bool archive_end(struct archive *archive, struct list *tasks, struct error *error) {
    size_t count = 0;
    LIST_EACH(node, tasks)
        count++;
    if (count == 0)
        return true;
    struct stored_ending *endings = calloc(count, sizeof *endings);
    if (!endings)
        return error_no_memory(error);
    count = 0;
    LIST_EACH(node, tasks) {
        const struct task *task = OWNER_OF(node, struct task, node);
        endings[count++] = (struct stored_ending){task->id, task->ended_ms};
    }
    bool saved = store_end_tasks(archive->store, endings, count, error);
    free(endings);
    return saved;
}

static bool read_task(const struct stored_task *row, void *context, struct error *error) {
    const struct reading *reading = context;
    SCOPED(wipe) struct stand_ins plain;
    if (row->sources.length % sizeof(struct address) != 0 ||
        !seal_open(&reading->archive->key, row->id, row->sealed, &plain, sizeof plain))
        return error_set(error, "the task %.*s in the store %s is damaged", SLICE_FORMAT(row->id),
                         store_name(reading->archive->store));
    struct task *task = task_new(&(struct task_facts){
        .id = row->id,
        .policy = row->policy,
        .tenant = row->tenant,
        .labels = row->labels,
        .sources = (const struct address *)row->sources.data,
        .source_count = row->sources.length / sizeof(struct address),
    });
    if (!task)
        return error_no_memory(error);
    memcpy(task->token, plain.token, sizeof plain.token);
    memcpy(task->stem, plain.stem, sizeof plain.stem);
    task->created_ms = row->created_ms;
    task->expires_ms = row->expires_ms;
    task->ended_ms = row->ended_ms;
    task->ended = row->ended_ms != 0;
    list_append(reading->tasks, &task->node);
    return true;
}

bool archive_load(struct archive *archive, int64_t since_ms, struct list *tasks,
                  struct error *error) {
    struct reading reading = {archive, tasks};
    return store_read_tasks(archive->store, since_ms, read_task, &reading, error);
}

bool archive_find(struct archive *archive, struct slice id, struct task **task,
                  struct error *error) {
    struct list tasks;
    list_init(&tasks);
    struct reading reading = {archive, &tasks};
    bool read = store_read_task(archive->store, id, read_task, &reading, error);
    struct list_node *found = list_first(&tasks);
    *task = found ? OWNER_OF(found, struct task, node) : NULL;
    if (found)
        list_remove(found);
    return found || read;
}
