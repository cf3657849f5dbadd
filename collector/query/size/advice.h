/* The rules that turn usage into settings. docs/spark-size.md states them to users. */
#pragma once

#include "query/application/missing.h"
#include "query/size/usage.h"

/* A shorter run is mostly start-up. */
#define LEAST_RUN_MILLIS 60000

struct advice {
    json_t *suggestions; /* Of objects with setting, current, suggested and reason. */
    json_t *missing;     /* Of sentences. */
    bool failed;         /* Memory has run out. */
};

/* Takes a format and its arguments. */
#define ADD_MISSING(advice, ...) \
    ((advice)->failed |= missing_add((advice)->missing, __VA_ARGS__) != 0)

/*
 * Judges executors that are all of one size. Unless `is_whole`, the usage lacks a part of the run.
 * That can show a shortage, but not that less would do. With `has_other_sizes`, each reason says
 * which executors it is about.
 */
void advise(struct advice *advice, const struct usage *usage, bool is_whole, bool has_other_sizes);
