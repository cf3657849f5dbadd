/* The size query: what one Spark application asked for, against what it used. */
#pragma once

#include "query/application/choice.h"
#include "query/size/advice.h"

struct size {
    struct application_choice choice;
    struct members members;
    struct usage usage; /* Of all its selected executors. */
    struct advice advice;
};

/* These take a struct size. */
int size_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void size_free(void *result);
