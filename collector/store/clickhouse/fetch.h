/* Reads the rows for a long array of things, some MiB at a time, and visits them in its order. */
#pragma once

#include "select.h"

struct fetch {
    struct clickhouse_reader *reader;
    size_t count;
    size_t first_chunk; /* How many to ask for until the size of their rows is known. */
    /* The columns after the first: 'n' for a number and 't' for a text. */
    const char *columns;
    /* The first column of a thing's row. */
    uint64_t (*key)(const struct fetch *fetch, size_t index);
    /* Writes the statement for the things in [first, end). Of its repeated rows, any one counts. */
    void (*put)(const struct fetch *fetch, size_t first, size_t end, struct select *select);
    /* Gets the other columns, while no statement is running. A thing without a row is left out. */
    int (*visit)(const struct fetch *fetch, size_t index, struct wire_row *row,
                 struct jp_error *error);
};

int fetch_in_order(const struct fetch *fetch, struct jp_error *error);
