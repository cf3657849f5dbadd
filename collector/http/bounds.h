/* The limits of the HTTP interface. docs/collector.md states them to users. */
#pragma once

#include <stddef.h>

#define HTTP_MIB ((size_t)1024 * 1024)

#define HTTP_MAX_BODY_BYTES (16 * HTTP_MIB)
#define HTTP_MAX_INFLATED_BYTES (64 * HTTP_MIB)
#define HTTP_MAX_LINE_BYTES (16 * HTTP_MIB)
#define HTTP_MAX_BATCH_RECORDS 200000
/* Over all the bodies that are being received or wait for their turn. */
#define HTTP_MAX_PENDING_BYTES (128 * HTTP_MIB)
#define HTTP_MAX_PARAMETERS 1024
#define HTTP_MAX_CONTROL_BYTES ((size_t)64 * 1024)
#define HTTP_MAX_CONNECTIONS 4096U
/* Connections past the limit that are accepted only to be told so. */
#define HTTP_SPARE_CONNECTIONS 32U
#define HTTP_IDLE_SECONDS 30U
/* For headers, and for a body to fall behind the rate. An idle connection is closed before. */
#define HTTP_ARRIVAL_SECONDS 35U
#define HTTP_MIN_BYTES_PER_SECOND ((size_t)4 * 1024)

/* How many requests of each sort run at once, and how long another waits for its turn. */
#define HTTP_INGEST_SLOTS 2U
#define HTTP_QUERY_SLOTS 8U
#define HTTP_SLOT_WAIT_SECONDS 10
/* How often a query that waits or runs looks whether its client is still there. */
#define HTTP_CLIENT_CHECK_MILLIS 25
