/* Each command's entry point. argv[0] is the command's name, and the result is the exit code. */
#pragma once

/* Beside EXIT_SUCCESS and EXIT_FAILURE: the command was called wrongly. */
#define EXIT_WRONG_CALL 2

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
