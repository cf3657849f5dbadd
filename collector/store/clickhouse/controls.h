/* Runs and probes, in a table of their own that any number of collectors edit. */
#pragma once

#include "control_log.h"
#include "store/store.h"

struct clickhouse_controls {
    struct clickhouse *client;
    /* For a list that is not empty: puts each stored process's summary under its UUID. */
    int (*load_summaries)(void *context, const json_t *uuids, json_t *summaries,
                          struct jp_error *error);
    void *context;
    struct control_log log;
};

/* Creates the table if it is missing. The database must exist. */
int clickhouse_controls_create(struct clickhouse *client, struct jp_error *error);

/* As store_edit_controls(). Any thread may call it, with no lock held. */
int clickhouse_controls_edit(struct clickhouse_controls *controls, const char *process_uuid,
                             struct control_editor *editor, struct jp_error *error);
