/*
 * One destination's batches in the folder of the option `spool`. For one thread, which any call but
 * spool_create() and spool_destroy() may block. Trouble is logged and shown as `off.spool`.
 */
#pragma once

#include "ship/destination.h"

enum {
    SPOOL_NAME_SIZE = 60
};

struct spool_name {
    char text[SPOOL_NAME_SIZE];
};

/* The sole right, among all processes, to send or drop one file. */
struct claim {
    struct spool_name name;
    int fd;
    struct claim *next_held;

    /* The holder's own. */
    bool remove_file;
    struct claim *next;
};

struct spool;

/* `cap` is for the whole folder. NULL, after a warning, when memory runs out. */
struct spool *spool_create(const char *path, int64_t cap, const struct destination *destination);
/* Accepts NULL. */
void spool_destroy(struct spool *spool);

/* Stores a copy, and claims it. Returns 0 or negative errno: -E2BIG if it can never fit. */
int spool_save(struct spool *spool, const struct batch *batch, struct claim **claim);

/*
 * Claims and reads the next batch, or returns NULL if there is none to be had. It goes round the
 * files, this process's first, so that one which keeps failing does not block the others. It
 * passes over the streams with a bit in `paused`. With NULL, `skipped` has those that have files.
 */
struct batch *spool_load(struct spool *spool, unsigned paused, unsigned *skipped,
                         struct claim **claim);
/* Has the next spool_load() scan the folder anew. */
void spool_rewind(struct spool *spool);

/* Ends the claim, and removes its file if `remove_file` is set. */
void spool_release(struct spool *spool, struct claim *claim);
