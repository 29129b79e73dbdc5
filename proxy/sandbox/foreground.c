#include "sandbox/foreground.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static bool in_pipeline(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat status;
        if (fstat(stream, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
            return true;
    }
    return false;
}

// A script's `&` leaves a process in the script's group, with /dev/null for input.
static bool beside_script(void) {
    return getpgrp() != getpid() && !isatty(STDIN_FILENO);
}

struct foreground foreground_open(void) {
    bool alone = getsid(0) == getpid() || (!in_pipeline() && !beside_script());
    return (struct foreground){.terminal = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC),
                               .wanted = alone};
}

static bool is_with(const struct foreground *foreground, pid_t group) {
    return foreground->terminal >= 0 && group >= 0 && tcgetpgrp(foreground->terminal) == group;
}

bool foreground_is_callers(const struct foreground *foreground) {
    return is_with(foreground, getpgrp());
}

bool foreground_is_commands(const struct foreground *foreground, pid_t command) {
    return is_with(foreground, getpgid(command));
}

bool foreground_is_due(const struct foreground *foreground) {
    return foreground->wanted && foreground_is_callers(foreground);
}

void foreground_lend(const struct foreground *foreground, pid_t command) {
    if (foreground_is_due(foreground))
        tcsetpgrp(foreground->terminal, getpgid(command));
}

void foreground_take(const struct foreground *foreground) {
    tcsetpgrp(foreground->terminal, getpgrp());
}

void foreground_close(struct foreground *foreground) {
    pid_t holder = foreground->terminal < 0 ? -1 : tcgetpgrp(foreground->terminal);
    if (holder > 0 && killpg(holder, 0) != 0 && errno == ESRCH) {
        sigset_t all, before;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, &before);
        foreground_take(foreground);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    file_close(&foreground->terminal);
}
