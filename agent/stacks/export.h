/* Gives the raw samples of a table their names. */
#pragma once

#include "jvmpulse/model/block.h"
#include "stacks/table.h"

#include <jni.h>

/* Adds the half's samples to `profile`. Returns their total weight, or -ENOMEM. */
int64_t export_samples(JNIEnv *jni, const struct table_half *half, struct jp_block *profile);
