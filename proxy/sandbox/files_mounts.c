#include "sandbox/files_mounts.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    MOUNT_TABLE_LIMIT = 64 * 1024 * 1024,
    ESCAPE_LENGTH = sizeof "\\040" - 1,
};

static const char mount_table[] = "/proc/self/mountinfo";

// Takes the next field off `line`. The kernel writes white space and backslashes in octal.
static const char *take_field(struct arena *arena, struct slice *line) {
    struct slice field = {0};
    slice_next(line, ' ', &field);
    char *text = arena_copy(arena, field);
    if (!text)
        return NULL;
    size_t length = 0;
    while (field.length) {
        const char *at = field.data;
        bool escaped = at[0] == '\\' && field.length >= ESCAPE_LENGTH;
        text[length++] =
            (char)(escaped ? (at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0') : at[0]);
        field = slice_after(field, escaped ? ESCAPE_LENGTH : 1);
    }
    text[length] = '\0';
    return text;
}

// "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE ..."
static bool add_line(struct mounts *mounts, struct slice line, struct error *error) {
    struct mounted *mounted = ARENA_NEW(&mounts->arena, struct mounted, 1);
    struct slice id, skipped;
    if (!mounted)
        return error_no_memory(error);
    if (!slice_next(&line, ' ', &id) || !slice_to_number(id, UINT64_MAX, &mounted->id) ||
        !slice_next(&line, ' ', &skipped))
        return error_set(error, "%s has a line of an unknown form", mount_table);
    mounted->device = take_field(&mounts->arena, &line);
    mounted->root = take_field(&mounts->arena, &line);
    mounted->point = take_field(&mounts->arena, &line);
    while (slice_next(&line, ' ', &skipped) && !slice_equal(skipped, SLICE("-")))
        continue;
    mounted->type = take_field(&mounts->arena, &line);
    if (!mounted->device || !mounted->root || !mounted->point || !mounted->type)
        return error_no_memory(error);
    mounted->next = mounts->first;
    mounts->first = mounted;
    return true;
}

bool mounts_read(struct mounts *mounts, struct error *error) {
    SCOPED(buffer_free) struct buffer text = {0};
    if (!file_read(mount_table, MOUNT_TABLE_LIMIT, &text, error))
        return false;
    for (struct slice rest = buffer_slice(&text), line; slice_next(&rest, '\n', &line);)
        if (!add_line(mounts, line, error))
            return false;
    return true;
}

bool mounted_shows(const struct mounted *mounted, const char *path) {
    struct statx status;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
                 STATX_MNT_ID, &status) == 0 &&
           status.stx_mnt_id == mounted->id;
}

// `rest` is as path_within() gives it.
static bool extend(char path[PATH_MAX], const char *directory, const char *rest,
                   struct error *error) {
    return snprintf(path, PATH_MAX, "%s%s", *rest && !directory[1] ? "" : directory, rest) <
               PATH_MAX ||
           error_set(error, "a path below %.200s is too long", directory);
}

// Adds the names that the other mounts of its file system have for `rest` in `home`.
static bool add_other_names(const struct mounts *mounts, const struct mounted *home,
                            const char *rest, struct path_set *names, struct error *error) {
    char inner[PATH_MAX], name[PATH_MAX];
    if (!extend(inner, home->root, rest, error))
        return false;
    for (const struct mounted *other = mounts->first; other; other = other->next) {
        if (other == home || strcmp(other->device, home->device) != 0)
            continue;
        const char *below = path_within(other->root, inner) ? "" : path_within(inner, other->root);
        if (below && (!extend(name, other->point, below, error) ||
                      (mounted_shows(other, name) && !path_set_add(names, name, error))))
            return false;
    }
    return true;
}

bool mounts_find_names(const struct mounts *mounts, const char *path, struct path_set *names,
                       struct error *error) {
    for (const struct mounted *mounted = mounts->first; mounted; mounted = mounted->next) {
        bool is_part = path_within(mounted->point, path) != NULL;
        const char *rest = is_part ? "" : path_within(path, mounted->point);
        if (rest && mounted_shows(mounted, is_part ? mounted->point : path) &&
            !add_other_names(mounts, mounted, rest, names, error))
            return false;
    }
    return path_set_add(names, path, error);
}

void mounts_free(struct mounts *mounts) {
    arena_free(&mounts->arena);
    mounts->first = NULL;
}
