#include "sandbox/first.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/command.h"
#include "sandbox/keeper.h"
#include "sandbox/memo.h"
#include "sandbox/network.h"
#include "sandbox/sentinel.h"

struct order {
    struct buffer bundle, variables;
    bool foreground;
};

static void hold_signals(struct inheritance *inheritance) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inheritance->blocked);
    // Were it ignored, the command's status would be lost.
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
}

static void close_other_descriptors(const struct inheritance *inheritance) {
    const int kept[] = {inheritance->line, inheritance->alarm, inheritance->terminal,
                        inheritance->survey};
    for (int next = STDERR_FILENO + 1;; next++) {
        bool keep = false, more = false;
        for (size_t i = 0; i < COUNT_OF(kept); i++) {
            keep |= kept[i] == next;
            more |= kept[i] >= next;
        }
        if (!more) {
            closefrom(next);
            return;
        }
        if (!keep)
            close(next);
    }
}

static void receive(int line, struct memo *memo) {
    if (!memo_receive(line, memo))
        _exit(EXIT_FAILURE);
}

// The caller cannot write the maps of a process that is not dumpable, so that comes first.
static bool seal(int line, struct error *error) {
    struct memo mapped;
    receive(line, &mapped);
    return (prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) ||
           error_set_errno(error, "cannot protect the sandbox's first process");
}

static bool hand_over_network(int line, struct error *error) {
    SCOPED(redirects_close) struct redirects sockets = {0};
    if (!network_make(&sockets, error))
        return false;
    for (size_t i = 0; i < sockets.count; i++)
        if (!memo_send_descriptor(line, MEMO_SOCKET, (int)sockets.items[i].kind,
                                  sockets.items[i].socket))
            return error_set_errno(error, "cannot hand over the sandbox's sockets");
    memo_send(line, MEMO_READY, 0);
    return true;
}

static bool confine_files(const struct inheritance *inheritance, struct error *error) {
    SCOPED(file_close) int survey = inheritance->survey;
    return files_confine(&inheritance->plan->files, survey, error);
}

static bool await_order(int line, struct order *order, struct error *error) {
    memo_send(line, MEMO_CONFINED, 0);
    struct memo memo;
    for (receive(line, &memo); memo.kind != MEMO_START; receive(line, &memo))
        buffer_append(memo.kind == MEMO_BUNDLE ? &order->bundle : &order->variables,
                      (struct slice){memo.text, memo.length});
    order->foreground = memo.value;
    return !(order->bundle.failed || order->variables.failed) || error_no_memory(error);
}

static bool start_sentinel(const struct inheritance *inheritance, struct wards *wards,
                           struct error *error) {
    if (inheritance->leads_group && inheritance->terminal < 0)
        return true;
    wards->sentinel = sentinel_start(inheritance->line, error);
    return wards->sentinel > 0;
}

static bool start_command(const struct inheritance *inheritance, const struct order *order,
                          struct wards *wards, struct error *error) {
    pid_t group = inheritance->leads_group ? 0 : wards->sentinel;
    wards->command = fork();
    if (wards->command < 0)
        return error_set_errno(error, "cannot start a process for the command");
    if (wards->command == 0)
        command_become(inheritance, group, order->foreground, buffer_slice(&order->variables));
    // The command does this too, since either may get there first.
    setpgid(wards->command, group);
    wards->group = group ? group : wards->command;
    if (wards->sentinel)
        setpgid(wards->sentinel, wards->group);
    return true;
}

void first_run(struct inheritance *inheritance) {
    hold_signals(inheritance);
    close_other_descriptors(inheritance);
    int line = inheritance->line;
    struct error error;
    struct order order = {0};
    struct wards wards = {0};
    int children = -1;
    if (!seal(line, &error) || !hand_over_network(line, &error) ||
        !confine_files(inheritance, &error) || !start_sentinel(inheritance, &wards, &error) ||
        !keeper_prepare(&children, &error) || !await_order(line, &order, &error) ||
        !files_provide(buffer_slice(&order.bundle), SLICE(NETWORK_RESOLVER), &error) ||
        !start_command(inheritance, &order, &wards, &error))
        memo_fail(line, &error);
    command_leave_streams();
    keeper_run(&wards, line, inheritance->alarm, children);
    _exit(EXIT_SUCCESS);
}
