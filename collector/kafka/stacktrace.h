/* Wall-clock profiles as the Stacktrace records of Uber's jvm-profiler. */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/formats/record.h"

#define STACKTRACE_TYPE "Stacktrace"

bool stacktrace_is_source(const struct jp_record *record);

/*
 * Appends a line for each sample of the wall profiles among `lines`, and other records as they
 * are. The output is bounded; returns how many records it had to leave out.
 */
uint64_t stacktrace_expand(const struct jp_buffer *lines, struct jp_buffer *out);
