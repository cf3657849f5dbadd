/* The commands that run a query over files or at a collector. */
#pragma once

/* Beside EXIT_SUCCESS and EXIT_FAILURE: the command was called wrongly. */
#define EXIT_WRONG_CALL 2

/* argv[0] names the query. Returns the exit code. */
int query_main(int argc, char **argv);
