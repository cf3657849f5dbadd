/*
 * The processes behind a service's probe. They are looked up in the store's index whenever the
 * probe is shown and are never stored with it, so deploys leave nothing behind.
 */
#pragma once

#include "store/store.h"

/* Fails with -ENOENT unless some process of each of these services has reported. */
int services_check_known(struct store *store, const json_t *services, struct jp_error *error);

/* In the reply of probes_list(), replaces each service's probe by a row for each live process. */
int services_expand_probes(struct store *store, json_t **probes, struct jp_error *error);
