#include "sandbox/obstacle.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"

static const char *why_forbidden(void) {
    bool root = geteuid() == 0;
    if (!root && file_holds("/proc/sys/kernel/unprivileged_userns_clone", SLICE("0\n")))
        return "user namespaces are for root only here: as root, run "
               "`sysctl kernel.unprivileged_userns_clone=1`";
    if (!root && file_holds("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", SLICE("1\n")))
        return "AppArmor restricts user namespaces here: as root, copy deploy/apparmor/tollhouse "
               "to /etc/apparmor.d/, check that it names this program's path, and run "
               "`apparmor_parser -r /etc/apparmor.d/tollhouse`";
    if (prctl(PR_GET_SECCOMP) > 0)
        return "a seccomp filter is in force, as in a container or another sandbox: run outside "
               "it, or let it make namespaces (for Docker: --security-opt seccomp=unconfined "
               "--security-opt apparmor=unconfined --security-opt systempaths=unconfined)";
    return "a chroot or a security module can forbid this: run outside it, or let it make user "
           "namespaces";
}

static const char *fix_for(int cause) {
    switch (cause) {
    case EPERM:
    case EACCES:
    case ENOSYS:
        return why_forbidden();
    case ENOSPC:
        return "a limit on namespaces is zero or used up: as root, raise user.max_user_namespaces, "
               "or whichever other is too low in `sysctl user`";
    case EINVAL:
        return "the kernel needs CONFIG_USER_NS, CONFIG_NET_NS, CONFIG_PID_NS and CONFIG_IPC_NS";
    case EAGAIN:
        return "there are too many processes: end some, or raise `ulimit -u`";
    default:
        return NULL;
    }
}

bool obstacle_explain(struct error *error, const char *step) {
    int cause = errno;
    const char *fix = fix_for(cause);
    return error_set(error, "cannot %s: %s%s%s", step, strerror(cause), fix ? "; " : "",
                     fix ? fix : "");
}
