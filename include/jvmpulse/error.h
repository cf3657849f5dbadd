/* The cause of a failure, in words for the user. */
#pragma once

#include "jvmpulse/util.h"

struct jp_error {
    char text[512];
};

/* Sets the text and returns `code`. */
int jp_fail(struct jp_error *error, int code, const char *format, ...) JP_PRINTF(3, 4);
