/* The tables. docs/clickhouse.md describes their columns. */
#pragma once

#include "client.h"

/* `slots` refuses a build that comes this long after its survey. upkeep.c relies on that. */
#define SCHEMA_BUILD_SECONDS "1800"

/*
 * Creates what is missing, and upgrades what is older. Fails with -ENOTSUP if the server is too
 * old, or a table is from a newer jvmpulse or another program; otherwise as clickhouse_run() does.
 */
int clickhouse_schema_prepare(struct clickhouse *client, struct jp_error *error);
