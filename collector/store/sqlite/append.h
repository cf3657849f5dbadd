/* Writing a batch to the SQLite store. */
#pragma once

#include "connection.h"
#include "store/packing.h"
#include "store/store.h"

/* One transaction. Records made before `oldest_millis` count as expired. */
void append_batch(struct connection *connection, struct packer *packer, struct store_batch *batch,
                  int64_t oldest_millis, struct store_outcome *outcome);
