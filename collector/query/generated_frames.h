/*
 * Spark numbers the classes that it generates for a query in the order in which it plans them, so
 * the same operators can be GeneratedIteratorForCodegenStage3 in one run and 5 in the next. A
 * comparison gives the baseline's classes the numbers of the selection's with the same operators.
 */
#pragma once

#include "jvmpulse/intern.h"

#include <jansson.h>

/*
 * Takes the frame names of both sides. Adds to the object `renames`, under each of the baseline's
 * names that has to change, its new one. Returns 0 or -ENOMEM.
 */
int generated_frames_match(const struct jp_intern *names, const struct jp_intern *base_names,
                           json_t *renames);
/* The new name, or `name` if it stays. */
const char *generated_frame_rename(const json_t *renames, const char *name);
