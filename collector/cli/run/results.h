/* What a run leaves: a summary on stderr, and the report. */
#pragma once

#include "cli/run/recording.h"

/* The recording must be listed, and have files. */
int results_write(const struct recording *recording, const char *report_path,
                  struct jp_error *error);
