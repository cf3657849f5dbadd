/* What Linux tells about this process and its host. Numbers are PROCFS_UNKNOWN where it does not.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

#define PROCFS_UNKNOWN INT64_C(-1)

struct host_ticks {
    int64_t busy;
    int64_t total;
};

/* The whole file `folder`/`name` and a NUL, or NULL. The caller frees it. `size` may be NULL. */
char *procfs_read(const char *folder, const char *name, size_t *size);

/* The number after `key` on the line that starts with it. `key` may be "" and `text` NULL. */
int64_t procfs_number(const char *text, const char *key);

/* Sets the field, unless `value` is negative. */
void procfs_set_known(json_t *object, const char *field, int64_t value);

/* Tells of each process or thread in a folder such as /proc. */
void procfs_list_ids(const char *folder, void (*visit)(void *context, pid_t id, ino_t inode),
                     void *context);

struct host_ticks procfs_host_ticks(void);
int64_t procfs_process_start_millis(void);

/* Adds `vmRSS`, `vmHWM`, `vmSize` and `vmPeak` from /proc/self/status, which may be NULL. */
void procfs_describe_memory(json_t *record, const char *status);

/* Adds `self.io` and `stat`. */
void procfs_describe_io(json_t *record);
