// The command line.
#pragma once

// Runs the command that the arguments name, and returns its exit status.
int cli_main(int argc, char **argv);
