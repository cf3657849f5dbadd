#pragma once

#include "query/request.h"

bool is_help_flag(const char *argument);

/* Prints a query command's usage, flags and examples on stdout. */
void print_query_help(const struct query_command *command);
