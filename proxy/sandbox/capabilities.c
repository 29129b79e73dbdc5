#include "sandbox/capabilities.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CAPABILITY_LIMIT = 64
};

// What root needs to install packages and to act as other users. None is over a namespace, or over
// another process's memory.
static const uint32_t root_capabilities =
    1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID |
    1U << CAP_KILL | 1U << CAP_SETGID | 1U << CAP_SETUID | 1U << CAP_SETPCAP |
    1U << CAP_NET_BIND_SERVICE | 1U << CAP_SYS_CHROOT | 1U << CAP_SETFCAP;

bool capabilities_drop(bool is_root, struct error *error) {
    uint32_t kept = is_root ? root_capabilities : 0;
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
