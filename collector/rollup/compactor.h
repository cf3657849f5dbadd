/* Builds the rollups of a store, whichever it is. Any thread may call these functions. */
#pragma once

#include "select/source.h"

struct compactor;

/* It borrows a source that has `rollups`, for its own use alone. NULL when memory runs out. */
struct compactor *compactor_create(struct source *source);
void compactor_destroy(struct compactor *compactor);

/*
 * Builds some of the slots that have ended, are not current, and have not changed for a moment.
 * Returns 1 if it built any, 0 if none is due, or a negative errno.
 */
int compactor_step(struct compactor *compactor, struct jp_error *error);

/*
 * For a store that makes room. Between these two no build is under way, so it may seal slots. It
 * must hold no lock that its source's put() or publish() takes when it calls them.
 */
void compactor_pause(struct compactor *compactor);
void compactor_resume(struct compactor *compactor);
/*
 * While paused: builds one slot at once, after those inside it that are not current. Batches that
 * arrive meanwhile can leave it behind again. Returns 0 or a negative errno.
 */
int compactor_build(struct compactor *compactor, int level, int64_t start_millis,
                    struct jp_error *error);
