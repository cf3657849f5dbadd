/* Finds each stage or operator of one run in another, where its ids are different. */
#pragma once

#include "query/application.h"

/* The bits of a row's `evidence`. An operator's job is its description, and its name a call site.
 */
enum evidence {
    BY_ID,
    BY_DESCRIPTION,
    BY_CALL_SITE,
    BY_OPERATORS,
    BY_ORDER,
    EVIDENCES
};

/*
 * Sets `is_matched` in the rows of both, and `counterpart` and `evidence` in those of `matrix`.
 * Returns 0, -ENOMEM or -E2BIG.
 */
int match_rows(struct matrix *matrix, struct matrix *base);
