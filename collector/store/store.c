#include "store.h"

#include "jvmpulse/clock.h"
#include "rollup/compactor.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

#define COMPACTOR_POLL_MILLIS 500
/* With nothing to build, the compactor waits at least this many times as long as its look took. */
#define COMPACTOR_IDLE_FACTOR 50
#define COMPACTOR_MAX_WAIT_MILLIS 5000

static void *compact(void *argument)
{
    struct store *store = argument;
    for (bool failing = false; !store->reads_cancelled;) {
        struct jp_error error;
        if (store->engine->trims_before_building && store_trim(store, &error) > 0) {
            nanosleep(&(struct timespec){.tv_nsec = STORE_TRIM_PAUSE_NANOS}, NULL);
            continue;
        }
        const int64_t start = jp_epoch_millis();
        const int result = compactor_step(store->compactor, &error);
        if (result < 0 && !failing && !store->reads_cancelled)
            print_message("cannot build rollups: %s", error.text);
        failing = result < 0;
        const int64_t now = jp_epoch_millis();
        const int64_t idle = JP_MAX((now - start) * COMPACTOR_IDLE_FACTOR, COMPACTOR_POLL_MILLIS);
        const struct timespec until =
            jp_timespec((now + JP_MIN(idle, COMPACTOR_MAX_WAIT_MILLIS)) * JP_NANOS_PER_MILLI);
        if (result <= 0)
            sem_timedwait(&store->stop_compacting, &until);
    }
    return NULL;
}

int store_start_compacting(struct store *store, struct jp_error *error)
{
    const int result = store_open_source(store, &store->compacted, error);
    if (result != 0 || !store->compacted->rollups)
        return result;
    sem_init(&store->stop_compacting, 0, 0);
    store->compactor = compactor_create(store->compacted);
    const int cause =
        store->compactor ? pthread_create(&store->compacting, NULL, compact, store) : ENOMEM;
    if (cause == 0)
        return 0;
    compactor_destroy(store->compactor);
    store->compactor = NULL;
    return jp_fail(error, -cause, "cannot start the compactor: %s", strerror(cause));
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->compactor) {
        store_cancel_reads(store);
        sem_post(&store->stop_compacting);
        pthread_join(store->compacting, NULL);
        compactor_destroy(store->compactor);
    }
    store_close_source(store, store->compacted);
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
