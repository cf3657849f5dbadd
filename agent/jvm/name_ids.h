/* The identifiers that programs put into the names of threads, and that never recur. */
#pragma once

#include <stddef.h>

/*
 * The length of the UUID, ULID, hash, address or timestamp that starts at `at`, a place within
 * `name`. It is 0 if none does, and never 1.
 */
size_t name_id_length(const char *name, const char *at);
