#include "sandbox/files_layout.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static bool add_all(struct path_set *set, const struct path_set *more, struct error *error) {
    PATH_SET_EACH(path, more) {
        if (!path_set_add(set, path, error))
            return false;
    }
    return true;
}

static bool expose(struct layout *layout, const char *path, struct error *error) {
    SCOPED(route_free) struct route route = {0};
    if (!route_follow(&route, path, error))
        return error_wrap(error, "cannot expose %s", path);
    return route.end != ROUTE_FOUND || (path_set_add(&layout->exposed, route.path, error) &&
                                        path_set_add(&layout->kept, route.path, error) &&
                                        add_all(&layout->kept, &route.links, error));
}

bool layout_start(struct layout *layout, struct paths exposed, struct error *error) {
    if (!getcwd(layout->working_directory, sizeof layout->working_directory))
        return error_set_errno(error, "change to another directory: this one has no path");
    for (size_t i = 0; i < exposed.count; i++)
        if (!expose(layout, exposed.items[i], error))
            return false;
    return mounts_read(&layout->mounts, error);
}

bool layout_locate(const struct layout *layout, struct slice text, char path[PATH_MAX]) {
    const char *start = slice_starts_with(text, SLICE("/")) ? "" : layout->working_directory;
    return text.length &&
           snprintf(path, PATH_MAX, "%s%s%.*s", start, *start ? "/" : "", SLICE_FORMAT(text)) <
               PATH_MAX &&
           (lstat(path, &(struct stat){0}) == 0 || errno == EACCES);
}

bool layout_pin(struct layout *layout, const struct route *route, struct error *error) {
    return add_all(&layout->pinned, &route->steps, error);
}

bool layout_add(struct layout *layout, struct path_set *set, const struct route *route,
                struct error *error) {
    assert(route->end == ROUTE_FOUND);
    return layout_pin(layout, route, error) &&
           mounts_find_names(&layout->mounts, route->path, set, error);
}

void layout_free(struct layout *layout) {
    struct path_set *sets[] = {&layout->exposed, &layout->pinned,   &layout->frozen,
                               &layout->hidden,  &layout->snapshot, &layout->emptied,
                               &layout->runtime, &layout->kept};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        path_set_free(sets[i]);
    mounts_free(&layout->mounts);
}
