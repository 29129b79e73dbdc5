#include "sandbox/files_kernel.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mount.h>
#include <unistd.h>

#include "sandbox/files_bind.h"

#define TERMINAL_MAKER "/dev/pts/ptmx"

static bool controls_kernel(const char *type) {
    static const char *const types[] = {
        "sysfs",    "cgroup", "cgroup2", "debugfs", "tracefs",   "securityfs", "configfs",
        "efivarfs", "pstore", "bpf",     "fusectl", "selinuxfs", "nfsd",       "binfmt_misc",
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(type, types[i]) == 0)
            return true;
    return false;
}

static bool close_controls(const struct mounts *mounts, struct error *error) {
    for (const struct mounted *mounted = mounts->first; mounted; mounted = mounted->next)
        if (controls_kernel(mounted->type) && mounted_shows(mounted, mounted->point) &&
            !bind_set_flags(mounted->point, MOUNT_ATTR_RDONLY, 0, error))
            return false;
    return true;
}

// EPERM means that devices did not open there outside either.
static bool open_device(const char *source, const char *target, struct error *error) {
    return !file_exists(source) || !file_exists(target) ||
           (bind_tree(source, target, error) &&
            (bind_set_flags(target, 0, MOUNT_ATTR_NODEV, error) || errno == EPERM));
}

static bool close_devices(const struct path_set *exposed, struct error *error) {
    static const char *const harmless[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                           "/dev/urandom", "/dev/tty",  "/dev/pts"};
    // The root of a user namespace is an ordinary user to the machine's devices.
    if (access(TERMINAL_MAKER, R_OK | W_OK) != 0 && errno == EACCES)
        return true;
    if (!bind_set_flags("/", MOUNT_ATTR_NODEV, 0, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (!open_device(harmless[i], harmless[i], error))
            return false;
    PATH_SET_EACH(path, exposed) {
        if (path_within(path, "/dev") && !open_device(path, path, error))
            return false;
    }
    // /dev/ptmx looks for pts beside itself, and as a mount of its own it would find nothing.
    return open_device(TERMINAL_MAKER, "/dev/ptmx", error);
}

bool kernel_close_files(const struct layout *layout, struct error *error) {
    return close_controls(&layout->mounts, error) && close_devices(&layout->exposed, error);
}

bool kernel_close_proc(struct error *error) {
    SCOPED(path_set_free) struct path_set entries = {0};
    if (!path_set_add_entries(&entries, "/proc", DT_UNKNOWN, error))
        return false;
    PATH_SET_EACH(path, &entries) {
        struct stat status;
        if (ascii_is_digit(path[strlen("/proc/")]))
            continue;
        if (lstat(path, &status) != 0)
            return bind_fail(error, "examine", path);
        if (S_ISLNK(status.st_mode) || (S_ISREG(status.st_mode) && !(status.st_mode & S_IWUSR)))
            continue;
        // Not bind_tree(), whose copy counts as a mount namespace: no more of those can be made.
        if (mount(path, path, NULL, MS_BIND | MS_REC, NULL) != 0)
            return bind_fail(error, "mount over", path);
        if (!bind_set_flags(path, MOUNT_ATTR_RDONLY, 0, error))
            return false;
    }
    return true;
}
