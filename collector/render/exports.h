/* A profile as a file for other tools, or for sharing. */
#pragma once

#include "query/query.h"

/* These take a struct profile. */
query_renderer export_html, export_pprof, export_speedscope;
