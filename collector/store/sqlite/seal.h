/* What gives way under the size limit. All of it runs in a transaction of the writer. */
#pragma once

#include "connection.h"
#include "select/rollup_store.h"

/*
 * Resolution 0 is the raw records, and resolution N the rollups of level N - 1. So the store gives
 * up some of resolution N by sealing a slot of level N. Nothing is coarser than the days.
 */
#define RESOLUTION_RAW 0
#define RESOLUTION_DAYS ROLLUP_LEVELS

struct victim {
    int resolution;
    /* Of the slot to seal or, with RESOLUTION_DAYS, to remove. */
    int64_t start_millis;
    int64_t end_millis;
};

/*
 * The oldest piece of the resolution that is furthest over its share. Bit N of `stuck` rules out
 * resolution N. False if none has a piece to give. Only a minute of raw records may not have ended.
 */
bool seal_choose(struct connection *writer, int64_t oldest_millis, unsigned stuck,
                 struct victim *out);
/* That of the oldest raw record, if there is one. */
bool seal_oldest_minute(struct connection *writer, struct victim *out);
/* The oldest day, to be removed. If that has not ended, the longest part of it that has, if any. */
bool seal_oldest_ended(struct connection *writer, struct victim *out);

enum seal_state {
    SEAL_READY,
    SEAL_NEEDS_BUILD,
    SEAL_IMPOSSIBLE
};
enum seal_state seal_check(struct connection *writer, int64_t oldest_millis, struct victim victim);

/*
 * Seals or removes the slot. No build may be under way. Returns the number of raw records
 * that it removed. The contents of the rollups that it removed are loose, and due at once.
 */
int64_t seal_apply(struct connection *writer, struct victim victim);

/* Call it after slots have been removed. */
void seal_forget_identities(struct connection *writer);
