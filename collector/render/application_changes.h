/* One run of an application against another, as text. */
#pragma once

#include "query/application/report.h"

/* The report must have a baseline. Returns 0 or -ENOMEM. */
int print_changes(const struct application_report *report, FILE *out);
