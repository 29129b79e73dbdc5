// What the caller and the sandbox's own processes tell each other, over one pair of sockets.
// The command never holds either.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/slice.h"

enum memo_kind {
    // To the first process, in this order:
    MEMO_MAPPED,   // the IDs are mapped
    MEMO_BUNDLE,   // a piece of the CA bundle
    MEMO_VARIABLE, // a piece of the environment, in which a NUL ends each variable
    MEMO_START,    // value: whether the command takes the terminal
    // and then in any:
    MEMO_SIGNAL,   // value: a signal for the command
    MEMO_ECHO,     // value: a signal that the caller sent to its own process group
    MEMO_RESUME,   // the answer to MEMO_STOPPED
    MEMO_ORPHANED, // no shell is left that could continue the job

    // To the caller:
    MEMO_FAILED,   // text: why
    MEMO_SOCKET,   // value: the redirect_kind of the descriptor
    MEMO_READY,    // there are no more sockets
    MEMO_CONFINED, // the files are confined, and the order is awaited
    MEMO_LOCKED,   // the sender is confined, and now becomes the command
    MEMO_TYPED,    // value: a signal that the terminal sent to the command's process group
    MEMO_STOPPED,  // value: the signal that stopped the command
    MEMO_ENDED,    // value: the command's status
};

enum {
    MEMO_TEXT_MOST = 32 * 1024
};

struct memo {
    enum memo_kind kind;
    int value;
    int descriptor; // the receiver's to close; or -1
    pid_t sender;   // as the caller numbers it; for the caller only
    size_t length;
    char text[MEMO_TEXT_MOST];
};

MUST_USE bool memo_connect(int *outer, int *inner, struct error *error);

// Each is false if the other side has gone, which the next memo_receive() tells as well.
bool memo_send(int line, enum memo_kind kind, int value);
bool memo_send_descriptor(int line, enum memo_kind kind, int value, int descriptor);
// In as many pieces as it takes.
bool memo_send_text(int line, enum memo_kind kind, struct slice text);

// Sends MEMO_FAILED, and ends this process.
_Noreturn void memo_fail(int line, const struct error *error);

// Waits. False once the other side has gone.
MUST_USE bool memo_receive(int line, struct memo *memo);
