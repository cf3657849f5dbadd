/* The dictionaries of packed profiles, in the SQLite store. Failures stick to the connection. */
#pragma once

#include "connection.h"
#include "store/packing.h"

/*
 * Packs a record that the open transaction is about to insert, and stores what its dictionary has
 * gained. False after a failure, and for a record that is to be stored as its line. If the
 * transaction fails, the packer must forget its dictionaries.
 */
bool dictionaries_pack(struct connection *connection, struct packer *packer,
                       const struct jp_record *record, int64_t age_millis,
                       struct packed_profile *out);

/* Call it in the transaction that read the record, which keeps its dictionary. NULL on failure. */
struct call_dictionary *dictionaries_load(struct connection *connection, struct unpacker *unpacker,
                                          int64_t id, int64_t parts);
