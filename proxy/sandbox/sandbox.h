// A command in namespaces of its own, whose only way out is the sockets that it hands over.
// The calling process has one thread. Every error names the cause and, where there is one, the fix.
#pragma once

#include "net/redirect.h"
#include "sandbox/files.h"

struct sandbox;

struct sandbox_plan {
    char *const *command; // ends with NULL
    struct file_plan files;
};

// Starts making the namespaces, and returns at once so that the caller can work meanwhile. Nothing
// of the command runs. The plan outlives the sandbox.
MUST_USE struct sandbox *sandbox_open(const struct sandbox_plan *plan, struct error *error);

// Waits for the listening sockets inside, which become the caller's alone.
MUST_USE bool sandbox_take_sockets(struct sandbox *sandbox, struct redirects *sockets,
                                   struct error *error);

// Finishes the confinement, and only then runs the command, with exactly this environment.
// `bundle` is PEM, and appears at files_bundle_path() and wherever else the system's roots are.
// A command that cannot be found or run is no failure here: it ends with 127 or 126, as in a shell.
// From here on the caller has its signals blocked, and /dev/null for standard input and output.
MUST_USE bool sandbox_start(struct sandbox *sandbox, char *const *environment, struct slice bundle,
                            struct error *error);

// Passes signals and stops between the command and the caller's own parent, until the command has
// ended and nothing is left inside. Returns its status as waitpid() gives it.
int sandbox_wait(struct sandbox *sandbox);

// Kills whatever is still inside. Does nothing with NULL. In a fork of the caller it only frees.
void sandbox_free(struct sandbox *sandbox);

// Ends this process as the command ended: with its status, or by its signal.
_Noreturn void sandbox_exit_as(int status);
