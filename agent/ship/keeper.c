/*
 * Moves batches between an outbox and its spool. It has a thread of its own and works on copies, so
 * a destination that hangs keeps nothing from the disk, and a disk that hangs keeps nothing from
 * the destination. All functions are entered and left under the outbox's lock.
 */
#include "ship/outbox_state.h"

#include "support/wait.h"

#include <errno.h>

/* A batch that is delivered this soon never touches the disk. */
#define GRACE_NS (500 * JP_NANOS_PER_MILLI)
/* A JVM that is slow to exit may be killed. */
#define EXIT_GRACE_NS (50 * JP_NANOS_PER_MILLI)
#define SAVE_PAUSE_NS JP_NANOS_PER_SECOND
/* Between looks for what other processes have left. */
#define LOOK_PAUSE_NS (5 * JP_NANOS_PER_SECOND)
#define NEVER INT64_MAX

struct keeper {
    struct outbox *outbox;
    int64_t next_save;
    int64_t next_look;
    bool saw_closing;
};

static void release(struct outbox *outbox, struct claim *claim)
{
    pthread_mutex_unlock(&outbox->lock);
    spool_release(outbox->spool, claim);
    pthread_mutex_lock(&outbox->lock);
}

static struct batch *oldest_unsaved(const struct outbox *outbox)
{
    struct batch *batch = outbox->in_flight.batch;
    if (batch && !outbox->in_flight.claim && !batch->too_large_to_spool)
        return batch;
    for (batch = outbox->queue.head; batch && batch->too_large_to_spool;)
        batch = batch->next;
    return batch;
}

static int64_t save_time(const struct keeper *keeper, const struct batch *batch)
{
    const struct outbox *outbox = keeper->outbox;
    if (!batch)
        return NEVER;
    int64_t grace_ns = outbox->closing ? EXIT_GRACE_NS : GRACE_NS;
    if (outbox->pause_ns > 0 || outbox->streams[batch->stream].pause_ns > 0 ||
        outbox->sender_done || outbox->deadline - batch->queued_ns < 2 * grace_ns)
        grace_ns = 0;
    return JP_MAX(batch->queued_ns + grace_ns, keeper->next_save);
}

/* NULL if the original has been delivered, dropped or cut down since the copy was made. */
static struct batch *find_original(const struct outbox *outbox, const struct batch *copy)
{
    struct batch *batch = outbox->in_flight.batch;
    if (!batch || batch->id != copy->id)
        for (batch = outbox->queue.head; batch && batch->id != copy->id;)
            batch = batch->next;
    return batch && batch->records == copy->records ? batch : NULL;
}

/* Leaves the batch to its file, unless it is being sent: then the outcome decides. */
static void hand_over(struct outbox *outbox, struct batch *original, struct claim *claim)
{
    if (original && original == outbox->in_flight.batch) {
        outbox->in_flight.claim = claim;
        return;
    }
    if (original) {
        batch_destroy(queue_take(&outbox->queue, original));
        outbox->backlog = outbox->has_kept = true;
    }
    claim->spent = !original;
    release(outbox, claim);
}

static void save(struct keeper *keeper, const struct batch *batch)
{
    struct outbox *outbox = keeper->outbox;
    struct batch *copy = batch_copy(batch);
    struct claim *claim = NULL;
    pthread_mutex_unlock(&outbox->lock);
    const int error = copy ? spool_save(outbox->spool, copy, &claim) : -ENOMEM;
    pthread_mutex_lock(&outbox->lock);

    struct batch *original = copy ? find_original(outbox, copy) : NULL;
    batch_destroy(copy);
    if (!error)
        hand_over(outbox, original, claim);
    else if (error != -E2BIG)
        keeper->next_save = jp_monotonic_nanos() + SAVE_PAUSE_NS;
    else if (original)
        original->too_large_to_spool = true;
    /* The last window goes ahead of other processes' batches. */
    if (outbox->closing)
        spool_rewind(outbox->spool);
}

/* Not during a pause, when a claim would only keep the file from other senders and the cap. */
static int64_t load_time(const struct keeper *keeper)
{
    const struct outbox *outbox = keeper->outbox;
    if (outbox->loaded.batch || outbox->in_flight.claim || outbox->sender_done)
        return NEVER;
    const int64_t next_look = JP_MIN(keeper->next_look, outbox_skipped_streams_due(outbox));
    return JP_MAX(outbox->not_before, outbox->backlog ? 0 : next_look);
}

static unsigned paused_streams(const struct outbox *outbox)
{
    const int64_t now = jp_monotonic_nanos();
    unsigned streams = 0;
    for (int i = 0; i < BATCH_STREAMS; i++)
        if (now < outbox->streams[i].not_before)
            streams |= 1U << i;
    return streams;
}

static void load(struct keeper *keeper)
{
    struct outbox *outbox = keeper->outbox;
    struct parcel parcel = {0};
    const unsigned paused = paused_streams(outbox);
    unsigned skipped = 0;
    pthread_mutex_unlock(&outbox->lock);
    parcel.batch = spool_load(outbox->spool, paused, &skipped, &parcel.claim);
    pthread_mutex_lock(&outbox->lock);

    if (parcel.batch)
        parcel.batch->id = outbox->next_id++;
    outbox->loaded = parcel;
    outbox->backlog = parcel.batch != NULL;
    outbox->skipped_streams = skipped;
    outbox->has_kept = parcel.batch || skipped;
    keeper->next_look = jp_monotonic_nanos() + LOOK_PAUSE_NS;
}

/* False when there is nothing more to do. */
static bool step(struct keeper *keeper)
{
    struct outbox *outbox = keeper->outbox;
    if (outbox->closing && !keeper->saw_closing) {
        keeper->saw_closing = true;
        keeper->next_save = 0;
        spool_rewind(outbox->spool);
    }
    const int64_t now = jp_monotonic_nanos();
    const struct batch *unsaved = oldest_unsaved(outbox);
    const int64_t save_at = save_time(keeper, unsaved);
    const int64_t load_at = load_time(keeper);

    struct claim *claim = outbox->returned;
    if (claim) {
        outbox->returned = claim->next;
        release(outbox, claim);
    } else if (save_at <= now) {
        save(keeper, unsaved);
    } else if (load_at <= now) {
        load(keeper);
    } else if (outbox->sender_done) {
        return false;
    } else {
        wait_until(&outbox->changed, &outbox->lock,
                   JP_MIN(JP_MIN(save_at, load_at), now + LOOK_PAUSE_NS));
        return true;
    }
    pthread_cond_broadcast(&outbox->changed);
    return true;
}

void keeper_run(void *argument)
{
    struct outbox *outbox = argument;
    struct keeper keeper = {.outbox = outbox};
    pthread_mutex_lock(&outbox->lock);
    while (step(&keeper))
        continue;
    const struct parcel unsent = outbox->loaded;
    outbox->loaded = (struct parcel){0};
    batch_destroy(unsent.batch);
    if (unsent.claim)
        release(outbox, unsent.claim);
    pthread_mutex_unlock(&outbox->lock);
}
