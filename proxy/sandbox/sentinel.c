#include "sandbox/sentinel.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/command.h"
#include "sandbox/memo.h"

// Of the signals that are pending, this is taken last.
#define SIGNAL_FINISH SIGRTMAX

_Noreturn static void watch(int line) {
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGWINCH, SIGTTIN, SIGTTOU, SIGNAL_FINISH};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&watched, numbers[i]);
    for (;;) {
        siginfo_t details;
        int number = sigwaitinfo(&watched, &details);
        if (number == SIGNAL_FINISH)
            _exit(EXIT_SUCCESS);
        // No process can send another a signal with this code.
        if (number > 0 && details.si_code == SI_KERNEL)
            memo_send(line, MEMO_TYPED, number);
    }
}

pid_t sentinel_start(int line, struct error *error) {
    pid_t sentinel = fork();
    if (sentinel == 0) {
        command_leave_streams();
        watch(line);
    }
    if (sentinel > 0 && setpgid(sentinel, sentinel) == 0)
        return sentinel;
    error_set_errno(error, "cannot start a process in the sandbox");
    return -1;
}

// By stopping it, what is left inside could otherwise put off its own end.
void sentinel_finish(pid_t sentinel) {
    kill(sentinel, SIGNAL_FINISH);
    kill(sentinel, SIGCONT);
    waitpid(sentinel, NULL, WUNTRACED);
}
