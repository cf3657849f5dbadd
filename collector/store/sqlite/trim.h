/* Keeps the SQLite store within its limits. The caller holds no lock. `compactor` may be NULL. */
#pragma once

#include "database.h"

/* Of raw records. */
struct trim_counts {
    atomic_uint_least64_t for_age;
    atomic_uint_least64_t for_size;
};

/* See store_trim(). It also does the work that an upgrade has left. */
int trim_step(struct database *database, struct compactor *compactor, struct trim_counts *removed,
              struct jp_error *error);

/* Takes steps until the store is within its size limit, or one fails. */
void trim_to_limit(struct database *database, struct compactor *compactor,
                   struct trim_counts *removed);
