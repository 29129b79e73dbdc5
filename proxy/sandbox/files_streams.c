// A standard stream was opened outside, so /proc/self/fd leads from it past the sandbox's mounts.
#include <stdio.h>
#include <unistd.h>

#include "sandbox/files_layout.h"

static bool is_protected(const struct layout *layout, const char *path) {
    return path_set_covers(&layout->hidden, path) || path_set_covers(&layout->frozen, path) ||
           (path_set_covers(&layout->emptied, path) && !path_set_covers(&layout->exposed, path));
}

static bool check_file(const struct layout *layout, int stream, struct error *error) {
    char path[sizeof "/proc/self/fd/" + NUMBER_TEXT_SIZE], file[PATH_MAX];
    snprintf(path, sizeof path, "/proc/self/fd/%d", stream);
    ssize_t length = readlink(path, file, sizeof file - 1);
    if (length < 0)
        return error_set_errno(error, "cannot tell which file descriptor %d is", stream);
    file[length] = '\0';
    return !is_protected(layout, file) ||
           error_set(error,
                     "descriptor %d is the protected file %s, which the command could then both "
                     "read and change: use a pipe, as in `%s`",
                     stream, file,
                     stream == STDIN_FILENO ? "cat FILE | tollhouse run ..."
                                            : "tollhouse run ... | cat >> FILE");
}

bool layout_check_streams(const struct layout *layout, struct error *error) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat status;
        if (fstat(stream, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            return error_set(error,
                             "descriptor %d is a directory, through which the command could reach "
                             "hidden files; redirect it to something else",
                             stream);
        if (S_ISREG(status.st_mode) && !check_file(layout, stream, error))
            return false;
    }
    return true;
}
