// The host's Unix sockets, as far as they can be found at the start. Those that have no path belong
// to a network namespace, so they are out of reach already.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sandbox/files_layout.h"

enum {
    FIELDS_BEFORE_PATH = 7,
    LINE_LIMIT = 512, // a socket's path has at most 108 bytes
};

static const char socket_table[] = "/proc/net/unix";

int files_survey(struct error *error) {
    int survey = open(socket_table, O_RDONLY | O_CLOEXEC);
    if (survey < 0)
        error_set_errno(error, "cannot list the host's sockets (is /proc mounted?): %s",
                        socket_table);
    return survey;
}

// The path in a line of the table, or NULL.
static const char *path_in(char *line) {
    line[strcspn(line, "\n")] = '\0';
    for (int i = 0; i < FIELDS_BEFORE_PATH; i++) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return line[0] == '/' ? line : NULL;
}

static bool add_listed(struct path_set *paths, int survey, struct error *error) {
    int copy = fcntl(survey, F_DUPFD_CLOEXEC, 0);
    FILE *table = copy < 0 ? NULL : fdopen(copy, "r");
    if (!table) {
        file_close(&copy);
        return error_set_errno(error, "cannot read %s", socket_table);
    }
    bool ok = true;
    for (char line[LINE_LIMIT]; ok && fgets(line, sizeof line, table);) {
        const char *path = path_in(line);
        ok = !path || path_set_add(paths, path, error);
    }
    ok = ok && (!ferror(table) || error_set_errno(error, "cannot read %s", socket_table));
    fclose(table);
    return ok;
}

// A socket that was passed into a container is in no table there, but it is a mount.
static bool add_mounted(struct path_set *paths, const struct mounts *mounts, struct error *error) {
    for (const struct mounted *mounted = mounts->first; mounted; mounted = mounted->next) {
        struct statx status;
        if (strcmp(mounted->root, "/") != 0 &&
            statx(AT_FDCWD, mounted->point, AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_TYPE,
                  &status) == 0 &&
            S_ISSOCK(status.stx_mode) && !path_set_add(paths, mounted->point, error))
            return false;
    }
    return true;
}

// The table has the name that a socket was bound to. Some servers, such as ssh, then rename it.
static bool add_renamed(struct path_set *paths, struct error *error) {
    SCOPED(path_set_free) struct path_set directories = {0};
    char directory[PATH_MAX];
    PATH_SET_EACH(path, paths) {
        if (!file_exists(path) && !path_set_add(&directories, path_parent(path, directory), error))
            return false;
    }
    PATH_SET_EACH(path, &directories) {
        if (!path_set_add_entries(paths, path, DT_SOCK, error))
            return false;
    }
    return true;
}

// Most sockets go with the runtime directories, and need no mount of their own.
static bool hide_names(struct layout *layout, const struct route *route, struct error *error) {
    SCOPED(path_set_free) struct path_set names = {0};
    if (!mounts_find_names(&layout->mounts, route->path, &names, error))
        return false;
    PATH_SET_EACH(name, &names) {
        bool shown =
            !path_set_covers(&layout->runtime, name) || path_set_covers(&layout->kept, name);
        if (shown && !path_set_covers(&layout->exposed, name) &&
            !(path_set_add(&layout->hidden, name, error) && layout_pin(layout, route, error)))
            return false;
    }
    return true;
}

static bool hide_socket(struct layout *layout, const char *path, struct error *error) {
    SCOPED(route_free) struct route route = {0};
    // Any user can put a path in the table, so one that leads nowhere must not stop the sandbox.
    struct stat status;
    if (stat(path, &status) == 0 ? !S_ISSOCK(status.st_mode) : errno != EACCES)
        return true;
    if (!route_follow_fully(&route, path, error))
        return error_wrap(error, "cannot hide the socket %s", path);
    return route.end != ROUTE_FOUND || !S_ISSOCK(route.status.st_mode) ||
           hide_names(layout, &route, error);
}

// The sandbox always needs a /run of its own, so exposing that keeps each of its entries.
static bool add_run_directory(struct layout *layout, struct error *error) {
    SCOPED(route_free) struct route route = {0};
    if (!route_follow_fully(&route, RUN_DIRECTORY, error))
        return false;
    if (route.end != ROUTE_FOUND)
        return error_set(error, "there is no directory " RUN_DIRECTORY ": make it, as root");
    bool exposed = path_set_covers(&layout->exposed, route.path);
    // Links hold the system itself on NixOS and Guix; the others hold programs and disks.
    return path_set_add_entries(&layout->kept, route.path, exposed ? DT_UNKNOWN : DT_LNK, error) &&
           path_set_add(&layout->kept, RUN_DIRECTORY "/wrappers", error) &&
           path_set_add(&layout->kept, RUN_DIRECTORY "/media", error) &&
           path_set_add(&layout->runtime, route.path, error);
}

static bool add_runtime(struct layout *layout, struct error *error) {
    SCOPED(route_free) struct route route = {0};
    char tmux[sizeof "/tmp/tmux-" + NUMBER_TEXT_SIZE];
    snprintf(tmux, sizeof tmux, "/tmp/tmux-%u", getuid());
    const char *directories[] = {"/var/run", "/tmp/.X11-unix", "/tmp/.ICE-unix", tmux};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        // Not through a link, which anyone could have put in /tmp.
        struct stat status;
        if (lstat(directories[i], &status) != 0 || !S_ISDIR(status.st_mode))
            continue;
        if (!route_follow_fully(&route, directories[i], error) ||
            (route.end == ROUTE_FOUND && !path_set_covers(&layout->exposed, route.path) &&
             !path_set_add(&layout->runtime, route.path, error)))
            return false;
    }
    if (!add_run_directory(layout, error))
        return false;
    const char *here = layout->working_directory;
    return !path_set_covers(&layout->runtime, here) || path_set_has(&layout->runtime, here) ||
           path_set_add(&layout->kept, here, error);
}

bool layout_add_sockets(struct layout *layout, int survey, struct error *error) {
    SCOPED(path_set_free) struct path_set paths = {0};
    char agent[PATH_MAX];
    if (!add_runtime(layout, error) || !layout_keep_programs(layout, error) ||
        !add_listed(&paths, survey, error) || !add_renamed(&paths, error) ||
        !add_mounted(&paths, &layout->mounts, error) ||
        (layout_locate(layout, slice_of(getenv("SSH_AUTH_SOCK")), agent) &&
         !path_set_add(&paths, agent, error)))
        return false;
    PATH_SET_EACH(path, &paths) {
        if (!hide_socket(layout, path, error))
            return false;
    }
    return true;
}
