/* Each command's entry point. argv[0] is the command's name, and the result is the exit code. */
#pragma once

#include "support/message.h"

#include <string.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE: the command was called wrongly. */
#define EXIT_WRONG_CALL 2

static inline bool is_help_flag(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static inline int wrong_call(const char *command, const struct jp_error *error)
{
    print_message("%s", error->text);
    print_message("see 'jvmpulse %s --help'", command);
    return EXIT_WRONG_CALL;
}

/* Runs until SIGTERM or SIGINT. */
int serve_main(int argc, char **argv);
int run_main(int argc, char **argv);
int attach_main(int argc, char **argv);
/* Any query of the catalog, over files or at a collector. */
int query_main(int argc, char **argv);
int record_main(int argc, char **argv);
int runs_main(int argc, char **argv);
int probe_main(int argc, char **argv);
int import_main(int argc, char **argv);
