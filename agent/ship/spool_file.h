/*
 * One batch as a file, in format 1: a header, the lean body, then the whole body. So the profiles
 * are dropped by truncating the file, which is atomic and works on a full disk.
 *
 * The header is "JPSPOOL1" and eight little-endian 32-bit numbers: records, profiles, flags (1 for
 * ProcessInfo), the lean body's size and CRC-32, the whole body's size and CRC-32, and the CRC-32
 * of the header so far.
 */
#pragma once

#include "ship/batch.h"

/* Ends the name of a file in this format. Another format gets another suffix. */
#define SPOOL_SUFFIX ".v1"
#define SPOOL_MAX_FILE (INT64_C(64) << 20)

int64_t spool_file_size(const struct batch *batch);

/* These return 0 or negative errno: -EBADMSG for a damaged file. */
int spool_file_write(int fd, const struct batch *batch);
int spool_file_read(int fd, struct batch **out);

/* Fills in the counts and sizes of what the file still holds, and no body. */
int spool_file_describe(int fd, struct batch *out);

/* Leaves only the lean body of a file, so described, that has one. */
int spool_file_drop_profiles(int fd, const struct batch *described);
