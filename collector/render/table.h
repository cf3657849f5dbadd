/* Tables, for terminals and as CSV. Users' text stays text: no control character is written. */
#pragma once

#include "jvmpulse/buffer.h"

#include <stdio.h>

/* Aligned columns. Starts as zeros. Add all the columns, and then the cells row by row. */
struct table {
    struct jp_buffer alignment;
    struct jp_buffer cells;
};

/* `alignment` has an 'l' or an 'r' for each new column, and a heading follows for each. */
void table_add_columns(struct table *table, const char *alignment, ...);
/* NULL shows as "-". */
void table_add(struct table *table, const char *text);
void table_add_number(struct table *table, uint64_t number);
/* Prints the table and frees its cells. Returns 0 or -ENOMEM. */
int table_finish(struct table *table, FILE *out);

/* One line of CSV. No spreadsheet takes a field for a formula. */
void print_csv_row(FILE *out, const char *const *fields, size_t count);
