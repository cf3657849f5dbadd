/* The tables of the SQLite store, and the way from each released version to the next. */
#pragma once

#include "connection.h"

/* A series holds the records of one period. Part of the stored format. */
#define SCHEMA_PERIOD_MILLIS INT64_C(3600000)

/* Creates or upgrades the tables. Fails, changing nothing, on a newer store or a foreign file. */
void schema_prepare(struct connection *connection);
/* Takes a short step in removing the tables that only version 2 used. False once they are gone. */
bool schema_remove_leftovers(struct connection *connection);
/* In a transaction: adds a few of an older version's records to `minutes`. False once all are. */
bool schema_count_minutes(struct connection *connection);
