#include "store.h"

void store_close(struct store *store)
{
    if (store)
        store->engine->close(store);
}

int store_append(struct store *store, struct store_batch *batch, struct store_outcome *outcome,
                 struct jp_error *error)
{
    *outcome = (struct store_outcome){0};
    return store->engine->append(store, batch, outcome, error);
}

int store_open_source(struct store *store, struct source **out, struct jp_error *error)
{
    return store->engine->open_source(store, out, error);
}

void store_close_source(struct store *store, struct source *source)
{
    if (source)
        store->engine->close_source(source);
}

void store_cancel_reads(struct store *store)
{
    store->reads_cancelled = true;
}

int store_trim(struct store *store, struct jp_error *error)
{
    return store->engine->trim(store, error);
}

int store_edit_controls(struct store *store, const char *process_uuid,
                        struct control_editor *editor, struct jp_error *error)
{
    return store->engine->edit_controls(store, process_uuid, editor, error);
}

int store_health(struct store *store, struct jp_error *error)
{
    return store->engine->health(store, error);
}

void store_usage(struct store *store, struct store_usage *out)
{
    store->engine->usage(store, out);
}
