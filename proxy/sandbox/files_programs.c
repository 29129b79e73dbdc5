// Programs that PATH finds below /run, where fnm and its like put a link for each shell. They are
// kept one by one: with a whole directory would come its sockets, and those made in it later.
#include <dirent.h>
#include <stdlib.h>

#include "sandbox/files_layout.h"

static bool keep(struct layout *layout, const char *path, struct error *error) {
    return !path_set_covers(&layout->runtime, path) || path_set_covers(&layout->kept, path) ||
           path_set_add(&layout->kept, path, error);
}

static bool keep_links(struct layout *layout, const struct route *route, struct error *error) {
    PATH_SET_EACH(link, &route->links) {
        if (!keep(layout, link, error))
            return false;
    }
    return true;
}

static bool keep_if_program(struct layout *layout, const char *path, struct error *error) {
    SCOPED(route_free) struct route route = {0};
    return !(file_mode(path) & (S_IXUSR | S_IXGRP | S_IXOTH)) ||
           (route_follow(&route, path, error) && keep_links(layout, &route, error) &&
            (route.end != ROUTE_FOUND || keep(layout, route.path, error)));
}

static bool keep_directory(struct layout *layout, const char *path, struct error *error) {
    SCOPED(route_free) struct route route = {0};
    SCOPED(path_set_free) struct path_set entries = {0};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return true;
    if (!route_follow(&route, path, error) || !keep_links(layout, &route, error))
        return false;
    if (route.end != ROUTE_FOUND || !path_set_covers(&layout->runtime, route.path))
        return true;
    if (!path_set_add_entries(&entries, route.path, DT_UNKNOWN, error))
        return false;
    PATH_SET_EACH(entry, &entries) {
        if (!keep_if_program(layout, entry, error))
            return false;
    }
    return true;
}

bool layout_keep_programs(struct layout *layout, struct error *error) {
    char path[PATH_MAX];
    for (struct slice rest = slice_of(getenv("PATH")), item; slice_next(&rest, ':', &item);) {
        bool is_below = slice_starts_with(item, SLICE(RUN_DIRECTORY "/")) ||
                        slice_starts_with(item, SLICE("/var/run/"));
        if (is_below && layout_locate(layout, item, path) && !keep_directory(layout, path, error))
            return false;
    }
    return true;
}
