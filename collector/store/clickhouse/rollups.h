/* Keeps rollups in ClickHouse. */
#pragma once

#include "select/rollup_store.h"

/* For a source that is a struct clickhouse_reader. */
extern const struct rollup_store clickhouse_rollups;
