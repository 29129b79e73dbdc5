#include "sandbox/seccomp_filter.h"

#include <errno.h>
#include <seccomp.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    ALWAYS = -1
};

static const struct refusal {
    int call, answer;
    int argument; // which one must have the value, or ALWAYS
    uint32_t value;
} refusals[] = {
    // These type into the terminal, where the user's shell reads on afterwards.
    {SCMP_SYS(ioctl), EPERM, 1, TIOCSTI},
    {SCMP_SYS(ioctl), EPERM, 1, TIOCLINUX},
    // This reaches a virtual machine's host from any network namespace.
    {SCMP_SYS(socket), EAFNOSUPPORT, 0, AF_VSOCK},
    // A ring makes sockets without a call that a filter could see.
    {SCMP_SYS(io_uring_setup), ENOSYS, ALWAYS, 0},
    // The session's keyring is inherited, with the user's tickets and passphrases.
    {SCMP_SYS(keyctl), ENOSYS, ALWAYS, 0},
    {SCMP_SYS(add_key), ENOSYS, ALWAYS, 0},
    {SCMP_SYS(request_key), ENOSYS, ALWAYS, 0},
};

// The other ABIs that a machine runs. A call by any ABI that is not known ends the process.
static const struct {
    uint32_t native, other;
} abis[] = {
    {SCMP_ARCH_X86_64, SCMP_ARCH_X86},
    {SCMP_ARCH_X86_64, SCMP_ARCH_X32},
    {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM},
};

static int add_refusal(scmp_filter_ctx filter, const struct refusal *refusal) {
    // The kernel ignores the upper half of these arguments, so the filter must too.
    struct scmp_arg_cmp condition = {(unsigned)refusal->argument, SCMP_CMP_MASKED_EQ, UINT32_MAX,
                                     refusal->value};
    return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((uint32_t)refusal->answer), refusal->call,
                                  refusal->argument == ALWAYS ? 0 : 1, &condition);
}

// Returns 0 or a negated errno.
static int load(scmp_filter_ctx filter) {
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; result == 0 && i < COUNT_OF(abis); i++)
        if (abis[i].native == seccomp_arch_native())
            result = seccomp_arch_add(filter, abis[i].other);
    for (size_t i = 0; result == 0 && i < COUNT_OF(refusals); i++)
        result = add_refusal(filter, &refusals[i]);
    return result == 0 ? seccomp_load(filter) : result;
}

bool seccomp_filter_install(struct error *error) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return error_no_memory(error);
    int result = load(filter);
    seccomp_release(filter);
    return result == 0 || error_set(error,
                                    "cannot filter the command's system calls: %s; this needs a "
                                    "kernel with CONFIG_SECCOMP_FILTER",
                                    strerror(-result));
}
