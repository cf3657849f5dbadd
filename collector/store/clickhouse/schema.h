/* The tables. docs/clickhouse.md describes their columns. */
#pragma once

#include "client.h"

#define SCHEMA_HOUR_MILLIS INT64_C(3600000)
/* A partition holds a day. */
#define SCHEMA_DAY_MILLIS (24 * SCHEMA_HOUR_MILLIS)

/*
 * Creates what is missing. Fails with -ENOTSUP if the server is too old, or a table is from a
 * newer jvmpulse or another program; and otherwise as clickhouse_run() does.
 */
int clickhouse_schema_prepare(struct clickhouse *client, struct jp_error *error);
