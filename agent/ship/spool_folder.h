/*
 * The files of a spool, which many processes share. They lie in DIR/user-UID, each named
 * MILLIS-WRITER-SERIAL-DESTINATION.v1, so that names sort by age.
 *
 * Whoever sends or drops a file first claims it with a POSIX record lock. Such a lock dies with its
 * process, needs no process id, and, unlike flock(), does not pass to a forked child. It does not
 * keep one process's threads apart, so callers make only one call at a time in the whole process.
 */
#pragma once

#include "ship/batch.h"

/*
 * MILLIS has 13 decimal digits; WRITER, SERIAL and DESTINATION have 16, 8 and 16 hex digits. The
 * last digit of SERIAL is the batch's stream. Older agents put any digit there, which is harmless.
 */
enum {
    SPOOL_WRITER_AT = 14,
    SPOOL_STREAM_AT = 38,
    SPOOL_DESTINATION_AT = 40,
    SPOOL_SUFFIX_AT = 56,
    SPOOL_NAME_SIZE = 60
};

struct spool_name {
    char text[SPOOL_NAME_SIZE];
};

struct claim {
    struct spool_name name;
    int fd;
    struct claim *next_held;

    /* The holder's own. */
    bool spent;
    struct claim *next;
};

/* Returns a descriptor or negative errno: -EPERM if others own the folder or can write to it. */
int folder_open(const char *path, bool create);

/* Fills `names` with a struct spool_name for each file in this format, oldest first. */
int folder_list(int folder, struct jp_buffer *names);

/* NULL if the file is gone, claimed already, or not to be trusted. */
struct claim *folder_claim(int folder, const struct spool_name *name);
void folder_release(struct claim *claim);
/* These two leave the claim to be released. The second counts the file as damaged. */
bool folder_remove(int folder, const struct claim *claim);
void folder_remove_damaged(int folder, const struct claim *claim);

/* Writes a file that appears whole and claimed. Returns 0 or negative errno. Hold the ledger. */
int folder_add(int folder, const struct spool_name *name, const struct batch *batch,
               struct claim **out);

/* Locks the file `ledger`, until the descriptor that it returns is closed; or negative errno. */
int folder_lock_ledger(int folder);

/* Bytes that the file is charged under the cap; 0 if it is gone or not to be trusted. */
int64_t folder_charge_of(int folder, const struct spool_name *name);

/* In whole blocks, which also bounds the number of files. */
static inline int64_t folder_charge(int64_t size)
{
    return (JP_MAX(size, 1) + 4095) / 4096 * 4096;
}
