#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/files_kernel.h"

// Debian 12's headers are older than this right.
#ifndef LANDLOCK_ACCESS_FS_RESOLVE_UNIX
#define LANDLOCK_ACCESS_FS_RESOLVE_UNIX (1ULL << 16)
#endif

enum {
    LANDLOCK_ABI_WITH_SOCKETS = 9,
    CAPABILITY_LIMIT = 64,
};

// What root needs to install packages and to act as other users. None is over a namespace, or over
// another process's memory.
static const uint32_t root_capabilities =
    1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID |
    1U << CAP_KILL | 1U << CAP_SETGID | 1U << CAP_SETUID | 1U << CAP_SETPCAP |
    1U << CAP_NET_BIND_SERVICE | 1U << CAP_SYS_CHROOT | 1U << CAP_SETFCAP;

// A mount point is safe from rename() and unlink() only while the caller's own namespace has the
// mount. From a nested namespace without it, a frozen file could be replaced. The limit binds every
// user namespace below this one.
static bool forbid_mount_namespaces(struct error *error) {
    static const char limit[] = "/proc/sys/user/max_mnt_namespaces";
    SCOPED(file_close) int file = open(limit, O_WRONLY | O_CLOEXEC);
    return (file >= 0 && write(file, "0", 1) == 1) ||
           error_set_errno(error, "a security profile must let tollhouse write the sandbox's %s",
                           limit);
}

// What is not there, because it is hidden or never was, gets no right.
static bool allow(int ruleset, const char *path, uint64_t rights, struct error *error) {
    SCOPED(file_close) int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return true;
    struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = file};
    return (file >= 0 &&
            syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0) ||
           error_set_errno(error, "cannot make a Landlock rule for %s", path);
}

// Leaves only the sockets that are made inside, and the exposed ones, wherever and whenever the
// others appear.
static bool restrict_sockets(struct paths exposed, struct error *error) {
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) <
        LANDLOCK_ABI_WITH_SOCKETS)
        return true;
    // Any ruleset forbids moving files between directories, unless it grants that.
    struct landlock_ruleset_attr handled = {.handled_access_fs = LANDLOCK_ACCESS_FS_RESOLVE_UNIX |
                                                                 LANDLOCK_ACCESS_FS_REFER};
    SCOPED(file_close)
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return error_set_errno(error, "cannot make a Landlock ruleset");
    if (!allow(ruleset, "/", LANDLOCK_ACCESS_FS_REFER, error))
        return false;
    for (size_t i = 0; i < exposed.count; i++)
        if (!allow(ruleset, exposed.items[i], LANDLOCK_ACCESS_FS_RESOLVE_UNIX, error))
            return false;
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ||
           error_set_errno(error, "cannot restrict Unix sockets with Landlock");
}

static bool keep_only(uint32_t kept, struct error *error) {
    for (int i = 0; i < CAPABILITY_LIMIT; i++)
        if (!((uint64_t)kept >> i & 1) && prctl(PR_CAPBSET_DROP, i, 0, 0, 0) != 0 &&
            errno != EINVAL)
            return error_set_errno(error, "cannot give up capability %d", i);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept}};
    return syscall(SYS_capset, &header, sets) == 0 ||
           error_set_errno(error, "cannot give up capabilities");
}

bool files_lock(const struct file_plan *plan, struct error *error) {
    bool is_root = geteuid() == 0;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return error_set_errno(error, "cannot set no_new_privs");
    return forbid_mount_namespaces(error) && (!is_root || kernel_close_proc(error)) &&
           restrict_sockets(plan->exposed, error) && kernel_filter_calls(error) &&
           keep_only(is_root ? root_capabilities : 0, error);
}
