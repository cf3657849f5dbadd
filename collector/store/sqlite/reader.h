/* The SQLite store as a source for queries. */
#pragma once

#include "select/source.h"

#include <stdatomic.h>

/* Opens a connection of its own. Scans fail once `*cancelled` is set. */
int reader_open(const char *path, const atomic_bool *cancelled, struct source **out,
                struct jp_error *error);
void reader_close(struct source *source);
