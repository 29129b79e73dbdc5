#include "audit/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/record.h"
#include "audit/segment.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/table.h"

enum {
    READ_STEP = 16 * 1024
};

// A log may have thousands of files, so only the current one is open and has a buffer.
struct source {
    const char *path;
    off_t offset;               // of the first byte that has not been dealt with
    uint64_t line_count;        // before that
    char time[CLOCK_TEXT_SIZE]; // of the record there; empty until it has been seen
    bool has_more;
    bool reported; // the line at `offset` is known to be damaged
    bool overlong; // and its start has been dropped
};

struct audit_reader {
    const char *directory;
    struct arena arena;
    struct table sources; // by path

    struct source *current;
    const struct source *rival; // whose turn is next, or NULL
    int file;
    struct buffer bytes; // from the current source's offset on
    size_t lent;         // how many of them the last entry points to
    json_t *fields;
};

struct audit_reader *audit_reader_new(const char *directory) {
    struct audit_reader *reader = malloc(sizeof *reader);
    if (reader)
        *reader = (struct audit_reader){.directory = directory, .file = -1};
    return reader;
}

// An unfinished line is forgotten too, since a writer whose disk is full takes it back.
static void leave_source(struct audit_reader *reader) {
    file_close(&reader->file);
    buffer_free(&reader->bytes);
    reader->current = NULL;
    reader->lent = 0;
}

void audit_reader_free(struct audit_reader *reader) {
    if (!reader)
        return;
    leave_source(reader);
    json_decref(reader->fields);
    table_free(&reader->sources);
    arena_free(&reader->arena);
    free(reader);
}

static bool notice_file(struct audit_reader *reader, const char *name, struct error *error) {
    char path[PATH_MAX];
    struct stat status;
    if (!file_join(path, reader->directory, name, error))
        return false;
    if (stat(path, &status) != 0)
        return errno == ENOENT || error_set_errno(error, "cannot read %s", path);
    struct source *source = table_get(&reader->sources, slice_of(path));
    if (!source) {
        source = ARENA_NEW(&reader->arena, struct source, 1);
        const char *copy = arena_copy(&reader->arena, slice_of(path));
        if (!source || !copy || !table_put(&reader->sources, slice_of(copy), source))
            return error_no_memory(error);
        source->path = copy;
    }
    source->has_more = S_ISREG(status.st_mode) && status.st_size > source->offset;
    return true;
}

bool audit_reader_scan(struct audit_reader *reader, struct error *error) {
    leave_source(reader);
    DIR *directory = opendir(reader->directory);
    if (!directory)
        return errno == ENOENT || error_set_errno(error, "cannot read %s", reader->directory);
    bool fine = true;
    const struct dirent *entry = NULL;
    while (fine && (errno = 0, entry = readdir(directory)))
        if (slice_ends_with(slice_of(entry->d_name), SLICE(SEGMENT_SUFFIX)))
            fine = notice_file(reader, entry->d_name, error);
    if (fine && errno)
        fine = error_set_errno(error, "cannot read %s", reader->directory);
    closedir(directory);
    return fine;
}

static bool goes_before(const struct source *source, const struct source *other) {
    if (!other)
        return true;
    int order = strcmp(source->time, other->time);
    return (order ? order : strcmp(source->path, other->path)) < 0;
}

static bool choose_source(struct audit_reader *reader) {
    reader->rival = NULL;
    size_t cursor = 0;
    for (struct source *source; (source = table_next(&reader->sources, &cursor));) {
        if (!source->has_more)
            continue;
        if (goes_before(source, reader->current)) {
            reader->rival = reader->current;
            reader->current = source;
        } else if (goes_before(source, reader->rival)) {
            reader->rival = source;
        }
    }
    return reader->current != NULL;
}

// How many more bytes of the current source were read, or -1 with errno set.
static ssize_t read_more(struct audit_reader *reader) {
    if (reader->file < 0)
        reader->file = open(reader->current->path, O_RDONLY | O_CLOEXEC);
    char *room = reader->file < 0 ? NULL : buffer_reserve(&reader->bytes, READ_STEP);
    if (!room)
        return -1;
    off_t from = reader->current->offset + (off_t)buffer_length(&reader->bytes);
    ssize_t got = TEMP_FAILURE_RETRY(pread(reader->file, room, READ_STEP, from));
    if (got > 0)
        buffer_commit(&reader->bytes, (size_t)got);
    return got;
}

// AUDIT_READ_RECORD once `line` is a whole line, or the end of one that is overlong.
static enum audit_read find_line(struct audit_reader *reader, struct slice *line,
                                 struct error *error) {
    struct source *source = reader->current;
    for (struct slice rest; !slice_split(buffer_slice(&reader->bytes), '\n', line, &rest);) {
        if (line->length > RECORD_LINE_LIMIT) {
            source->overlong = true;
            source->offset += (off_t)line->length;
            buffer_free(&reader->bytes);
        }
        ssize_t got = read_more(reader);
        if (got == 0)
            return AUDIT_READ_END;
        if (got < 0) {
            error_set_errno(error, "cannot read %s", source->path);
            return AUDIT_READ_FAILED;
        }
    }
    return AUDIT_READ_RECORD;
}

static enum audit_read report(const struct source *source, const char *problem,
                              struct error *error) {
    error_set(error, "%s:%" PRIu64 ": %s", source->path, source->line_count + 1, problem);
    return AUDIT_READ_DAMAGED;
}

static enum audit_read finish_source(struct audit_reader *reader, enum audit_read result,
                                     struct error *error) {
    struct source *source = reader->current;
    bool unfinished = buffer_length(&reader->bytes) || source->overlong;
    if (result == AUDIT_READ_END && unfinished && !source->reported &&
        !segment_is_being_written(reader->file)) {
        source->reported = true;
        result = report(source, "the last line is unfinished", error);
    }
    source->has_more = false;
    leave_source(reader);
    return result;
}

static bool parse(struct audit_reader *reader, struct audit_entry *entry) {
    json_decref(reader->fields);
    reader->fields = NULL;
    if (!reader->current->overlong && json_is_harmless(entry->line))
        reader->fields = json_loadb(entry->line.data, entry->line.length,
                                    JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    entry->fields = reader->fields;
    return audit_entry_text(entry, "time").length && audit_entry_text(entry, "kind").length;
}

// AUDIT_READ_END if this source has nothing to give for now.
static enum audit_read read_source(struct audit_reader *reader, struct audit_entry *entry,
                                   struct error *error) {
    struct source *source = reader->current;
    enum audit_read result = find_line(reader, &entry->line, error);
    if (result != AUDIT_READ_RECORD)
        return finish_source(reader, result, error);
    if (parse(reader, entry)) {
        (void)snprintf(source->time, sizeof source->time, "%.*s",
                       SLICE_FORMAT(audit_entry_text(entry, "time")));
        if (!goes_before(source, reader->rival)) {
            leave_source(reader);
            return AUDIT_READ_END;
        }
    } else {
        result = report(source, "this line is not a record", error);
    }
    reader->lent = entry->line.length + 1;
    source->offset += (off_t)reader->lent;
    source->line_count++;
    source->reported = source->overlong = false;
    return result;
}

enum audit_read audit_reader_next(struct audit_reader *reader, struct audit_entry *entry,
                                  struct error *error) {
    buffer_consume(&reader->bytes, reader->lent);
    reader->lent = 0;
    enum audit_read result = AUDIT_READ_END;
    while (result == AUDIT_READ_END && (reader->current || choose_source(reader)))
        result = read_source(reader, entry, error);
    return result;
}

struct slice audit_entry_text(const struct audit_entry *entry, const char *key) {
    const json_t *value = json_object_get(entry->fields, key);
    return (struct slice){json_string_value(value), json_string_length(value)};
}
