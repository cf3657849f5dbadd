/* Gives the raw samples of a table their names. */
#pragma once

#include "jvmpulse/model/block.h"
#include "sampling/table.h"

#include <jni.h>

/* Adds the half's samples to `block`. Returns their total weight, or -ENOMEM. */
int64_t export_samples(JNIEnv *jni, const struct table_half *half, struct jp_block *block);

/* Moves the count to the status. */
void export_losses(struct label_losses *losses);
