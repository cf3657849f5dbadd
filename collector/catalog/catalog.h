/* Every query, declared once. The command line and the HTTP server know only this list. */
#pragma once

#include "query/query.h"

#define CATALOG_MAX_QUERIES 32

/* In the order of the help. Ends with a row that has no name. */
extern const struct query_type query_catalog[];
