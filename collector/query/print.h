/* Writing users' text so that it stays text: no control character is ever written raw. */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/record.h"
#include "support/message.h"

#include <stdio.h>

/* One CSV field, which no spreadsheet takes for a formula. */
void print_csv_field(FILE *out, const char *text);
/* Compact JSON. `text` must be valid UTF-8. */
void print_json_string(FILE *out, const char *text);
int print_json(FILE *out, const json_t *value);

struct short_text {
    char text[40];
};

/* RFC 3339 in UTC, to the second. */
struct short_text format_time(int64_t epoch_millis);
/* With a unit that suits the size, such as "1.25 ms". */
struct short_text format_nanos(double nanos);
struct short_text format_bytes(double bytes);
/* A value in "nanoseconds" or "bytes" as above, and any other as a plain number. */
struct short_text format_value(const char *unit, uint64_t value);
/* Such as "12.5%". */
struct short_text format_share(uint64_t part, uint64_t whole);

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
