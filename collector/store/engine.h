/* What a storage engine implements. store.h states the contract of each operation. */
#pragma once

#include "store.h"

#include <stdatomic.h>

struct store_engine {
    int (*append)(struct store *store, struct store_batch *batch, struct store_outcome *outcome,
                  struct jp_error *error);
    int (*open_source)(struct store *store, struct source **out, struct jp_error *error);
    void (*close_source)(struct source *source);
    int (*trim)(struct store *store, struct jp_error *error);
    int (*edit_controls)(struct store *store, const char *process_uuid,
                         struct control_editor *editor, struct jp_error *error);
    int (*health)(struct store *store, struct jp_error *error);
    void (*usage)(struct store *store, struct store_usage *out);
    void (*close)(struct store *store);
};

/* The first member of an engine's own state. */
struct store {
    const struct store_engine *engine;
    atomic_bool reads_cancelled;
};
