/* Tables, for terminals and as CSV. Users' text stays text: no control character is written. */
#pragma once

#include "jvmpulse/buffer.h"

#include <stdio.h>

/* Aligned columns. Set the first two fields, then add cells row by row, headings first. */
struct table {
    size_t column_count;
    const char *alignment; /* 'l' or 'r' for each column. */
    struct jp_buffer cells;
};

/* NULL shows as "-". */
void table_add(struct table *table, const char *text);
void table_add_number(struct table *table, uint64_t number);
/* Prints the table and frees its cells. Returns 0 or -ENOMEM. */
int table_finish(struct table *table, FILE *out);

/* One line of CSV. No spreadsheet takes a field for a formula. */
void print_csv_row(FILE *out, const char *const *fields, size_t count);
