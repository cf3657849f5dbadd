/*
 * What rollups need done now and then. Any number of collectors may do it at once. They share their
 * progress in the table `marks`, where the highest value of each name counts.
 */
#pragma once

#include "client.h"

/* The last day whose records are all counted in `minutes`, plus 1. Version 1 counted none. */
#define MARK_COUNTED "counted"
#define ALL_DAYS_COUNTED INT64_MAX

/* Starts as zeros, with the first two set. */
struct upkeep {
    struct clickhouse *client;
    uint64_t collector; /* Random. */
    /* The other collectors that are alive, by whether their numbers are lower or higher. */
    atomic_int peers_before;
    atomic_int peers_after;
};

/* To be called every few seconds, or the others take this collector for dead. 1 if more is due. */
int upkeep_take_step(struct upkeep *upkeep, struct jp_error *error);
/* Hands its share of the slots to the others at once. */
void upkeep_leave(const struct upkeep *upkeep);
