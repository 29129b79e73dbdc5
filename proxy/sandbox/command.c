#include "sandbox/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "sandbox/memo.h"

// As a shell has them.
enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127
};

static bool join_group(int terminal, pid_t group, bool foreground, struct error *error) {
    if (setpgid(0, group) != 0)
        return error_set_errno(error, "cannot make a process group for the command");
    // This fails only if the terminal has hung up, which the command finds out for itself.
    if (foreground)
        tcsetpgrp(terminal, getpgrp());
    return true;
}

// Also for execvp(), which is to search the command's PATH.
static bool set_environment(struct slice variables, struct error *error) {
    size_t count = 0;
    struct slice variable;
    for (struct slice rest = variables; slice_next(&rest, '\0', &variable);)
        count++;
    environ = calloc(count + 1, sizeof *environ);
    if (!environ)
        return error_no_memory(error);
    for (size_t i = 0; slice_next(&variables, '\0', &variable); i++) {
        environ[i] = strndup(variable.data, variable.length);
        if (!environ[i])
            return error_no_memory(error);
    }
    return true;
}

void command_become(const struct inheritance *inheritance, pid_t group, bool foreground,
                    struct slice variables) {
    struct error error;
    if (!join_group(inheritance->terminal, group, foreground, &error) ||
        !files_lock(&inheritance->plan->files, &error) || !set_environment(variables, &error))
        memo_fail(inheritance->line, &error);
    if (!memo_send(inheritance->line, MEMO_LOCKED, 0))
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);

    char *const *words = inheritance->plan->command;
    execvp(words[0], words);
    int cause = errno;
    bool searched = cause == ENOENT && !strchr(words[0], '/');
    log_message("cannot run %s: %s", words[0], searched ? "command not found" : strerror(cause));
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

void command_leave_streams(void) {
    SCOPED(file_close) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    // One that closes on exec is our own, with the number of a stream that was never open.
    for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO; stream++)
        if (fcntl(stream, F_GETFD) == 0)
            dup2(nothing, stream);
}
