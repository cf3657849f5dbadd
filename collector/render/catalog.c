#include "render/catalog.h"

#define DECLARE(name) extern const struct query_type name##_query;
EACH_QUERY(DECLARE)

#define ADDRESS(name) &name##_query,
const struct query_type *const query_catalog[QUERY_COUNT + 1] = {EACH_QUERY(ADDRESS)};
