// What --help prints.
#pragma once

#include "cli/command.h"

// `path` is how the command is called: "tollhouse task create".
void help_print(const struct command *command, const char *path);
