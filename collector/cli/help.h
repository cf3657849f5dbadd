#pragma once

#include "query/query.h"

bool is_help_flag(const char *argument);

/* Prints a query command's usage, flags and examples on stdout. */
void print_query_help(const struct query_type *type);
