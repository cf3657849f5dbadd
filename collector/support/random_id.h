/* Ids that collectors choose without having to agree. */
#pragma once

#include "jvmpulse/error.h"

#include <stdint.h>

/* A random number from 1 to INT64_MAX, or else -EIO. */
int64_t random_id(struct jp_error *error);
