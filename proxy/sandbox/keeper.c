#include "sandbox/keeper.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/memo.h"
#include "sandbox/sentinel.h"

enum {
    // An alarm is lost on a caller that is only about to stop, so it is repeated.
    ALARM_INTERVAL_MS = 20
};

struct keeper {
    struct wards wards;
    int status;          // the command's latest, as waitpid() gives it
    bool ended;          // the command has
    bool caller_stopped; // MEMO_STOPPED has had no answer yet
};

bool keeper_prepare(int *children, struct error *error) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    *children = signalfd(-1, &wanted, SFD_CLOEXEC);
    return *children >= 0 || error_set_errno(error, "cannot watch the command");
}

static void reap(struct keeper *keeper, int children) {
    struct signalfd_siginfo notice;
    if (read(children, &notice, sizeof notice) < 0)
        return;
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        bool gone = WIFEXITED(status) || WIFSIGNALED(status);
        if (child == keeper->wards.command && !keeper->ended) {
            keeper->status = status;
            keeper->ended = gone;
        } else if (child == keeper->wards.sentinel && gone) {
            keeper->wards.sentinel = 0;
        }
    }
}

// This process stays in the caller's process group, and being the newer member is signalled first.
// So a signal that was meant for the whole group is pending here, from a sender that has no ID
// here.
static bool take_own_copy(int number) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    siginfo_t details;
    return sigtimedwait(&wanted, &details, &(struct timespec){0}) == number && details.si_pid == 0;
}

static void signal_group(const struct wards *wards, int number) {
    pid_t present = getpgid(wards->command);
    killpg(wards->group, number);
    if (present > 0 && present != wards->group)
        killpg(present, number);
}

static void obey(struct keeper *keeper, const struct memo *memo) {
    switch (memo->kind) {
    case MEMO_SIGNAL:
        if (take_own_copy(memo->value))
            signal_group(&keeper->wards, memo->value);
        else if (!keeper->ended)
            kill(keeper->wards.command, memo->value);
        break;
    case MEMO_ECHO:
        take_own_copy(memo->value);
        break;
    case MEMO_RESUME:
        keeper->caller_stopped = false;
        if (WIFSTOPPED(keeper->status)) {
            keeper->status = 0;
            signal_group(&keeper->wards, SIGCONT);
        }
        break;
    case MEMO_ORPHANED:
        // That orphans the command's group too, so the terminal fails it rather than stops it.
        setsid();
        break;
    default:
        assert(false);
    }
}

void keeper_run(const struct wards *wards, int line, int alarm, int children) {
    struct keeper keeper = {.wards = *wards};
    while (!keeper.ended || keeper.caller_stopped) {
        if (WIFSTOPPED(keeper.status) && !keeper.caller_stopped)
            keeper.caller_stopped = memo_send(line, MEMO_STOPPED, WSTOPSIG(keeper.status));
        // Someone else has continued the command, or killed it.
        bool wake = keeper.caller_stopped && !WIFSTOPPED(keeper.status);
        struct pollfd events[] = {{children, POLLIN, 0}, {line, POLLIN, 0}};
        if (poll(events, COUNT_OF(events), wake ? ALARM_INTERVAL_MS : -1) == 0 &&
            write(alarm, "", 1) < 0)
            return;
        if (events[0].revents)
            reap(&keeper, children);
        if (events[1].revents) {
            struct memo memo;
            if (!memo_receive(line, &memo))
                return;
            obey(&keeper, &memo);
        }
    }
    if (keeper.wards.sentinel)
        sentinel_finish(keeper.wards.sentinel);
    memo_send(line, MEMO_ENDED, keeper.status);
}
