#include "sandbox/identity.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/obstacle.h"

enum {
    MAP_SIZE_MOST = 16 * 1024 // the kernel shows up to 340 lines of 33 bytes
};

static bool write_setting(pid_t process, const char *name, struct slice text) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    SCOPED(file_close) int file = open(path, O_WRONLY | O_CLOEXEC);
    return file >= 0 && write(file, text.data, text.length) == (ssize_t)text.length;
}

static struct slice next_word(struct slice *line) {
    struct slice word;
    slice_split(slice_trim(*line), ' ', &word, line);
    return word;
}

// This process may itself be in a user namespace, which has only some IDs.
static bool map_all(pid_t process, const char *name) {
    SCOPED(buffer_free) struct buffer present = {0};
    SCOPED(buffer_free) struct buffer map = {0};
    char path[PATH_MAX];
    struct error ignored;
    if (!file_join(path, "/proc/self", name, &ignored) ||
        !file_read(path, MAP_SIZE_MOST, &present, &ignored))
        return false;
    for (struct slice rest = buffer_slice(&present), line; slice_next(&rest, '\n', &line);) {
        struct slice first = next_word(&line);
        next_word(&line);
        struct slice count = next_word(&line);
        buffer_format(&map, "%.*s %.*s %.*s\n", SLICE_FORMAT(first), SLICE_FORMAT(first),
                      SLICE_FORMAT(count));
    }
    return !map.failed && write_setting(process, name, buffer_slice(&map));
}

static bool map_one(pid_t process, const char *name, unsigned id) {
    char map[3 * NUMBER_TEXT_SIZE];
    (void)snprintf(map, sizeof map, "%u %u 1\n", id, id);
    return write_setting(process, name, slice_of(map));
}

// Root without CAP_SETUID or CAP_SETGID is mapped as any other user is.
bool identity_map(pid_t process, struct error *error) {
    bool root = geteuid() == 0;
    bool users = (root && map_all(process, "uid_map")) || map_one(process, "uid_map", geteuid());
    bool groups = users && ((root && map_all(process, "gid_map")) ||
                            (write_setting(process, "setgroups", SLICE("deny")) &&
                             map_one(process, "gid_map", getegid())));
    return groups || obstacle_explain(error, "map the user's IDs through /proc");
}
