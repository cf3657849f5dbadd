/*
 * A file that only holds space. Removing records takes a little room before it frees any, so a
 * store on a full disk gives this up for the moment. Calls must take turns.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

struct reserve {
    char path[PATH_MAX + 16];
    int64_t bytes;
};

/* Takes as much of its space as there is. Returns 0 once it has all, or a negative errno. */
int reserve_fill(const struct reserve *reserve);
void reserve_release(const struct reserve *reserve);
