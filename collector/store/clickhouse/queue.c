#include "queue.h"

#include "jvmpulse/clock.h"

#include <gnutls/crypto.h>

#define MAX_WAITING_BYTES ((size_t)24 << 20)
/* Between the starts of commits, while there are several senders. A lone one never waits. */
#define SPACING_NANOS (100 * JP_NANOS_PER_MILLI)

int commit_queue_init(struct commit_queue *queue, struct clickhouse *client)
{
    queue->committer = (struct committer){.client = client, .cache = dictionary_cache_create()};
    queue->counts = path_counts_create();
    queue->end = &queue->first;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    (void)gnutls_rnd(GNUTLS_RND_NONCE, &queue->committer.writer, sizeof(queue->committer.writer));
    return queue->committer.cache && queue->counts ? 0 : -ENOMEM;
}

void commit_queue_free(struct commit_queue *queue)
{
    free(queue->committer.cache);
    free(queue->counts);
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->changed);
}

/* Called with the lock, which it gives up meanwhile. */
static void lead_commit(struct commit_queue *queue)
{
    queue->committing = true;
    const int64_t early = queue->next_commit_nanos - jp_monotonic_nanos();
    if (early > 0 && queue->waiting_bytes < MAX_WAITING_BYTES / 2) {
        const struct timespec pause = jp_timespec(early);
        pthread_mutex_unlock(&queue->lock);
        nanosleep(&pause, NULL);
        pthread_mutex_lock(&queue->lock);
    }
    struct waiting_batch *first = queue->first;
    queue->first = NULL;
    queue->end = &queue->first;
    queue->waiting_bytes = 0;
    queue->next_commit_nanos = first && first->next ? jp_monotonic_nanos() + SPACING_NANOS : 0;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);

    struct jp_error error = {0};
    const int result = commit_batches(&queue->committer, first, &error);
    /* The server that answers next may have lost its tables. */
    if (result != 0)
        dictionary_cache_clear(queue->committer.cache);

    pthread_mutex_lock(&queue->lock);
    for (struct waiting_batch *batch = first; batch; batch = batch->next) {
        batch->result = result;
        *batch->error = error;
        batch->done = true;
    }
    queue->committing = false;
    pthread_cond_broadcast(&queue->changed);
}

static int wait_for_commit(struct commit_queue *queue, struct waiting_batch *waiting,
                           struct store_batch *batch)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->waiting_bytes > MAX_WAITING_BYTES)
        pthread_cond_wait(&queue->changed, &queue->lock);
    *queue->end = waiting;
    queue->end = &waiting->next;
    queue->waiting_bytes += waiting->rows.bytes.size + waiting->rows.dictionary.rows.size;
    if (batch->copied)
        batch->copied(batch->context);
    while (!waiting->done) {
        if (queue->committing)
            pthread_cond_wait(&queue->changed, &queue->lock);
        else
            lead_commit(queue);
    }
    pthread_mutex_unlock(&queue->lock);
    return waiting->result;
}

int commit_queue_append(struct commit_queue *queue, struct store_batch *batch,
                        int64_t oldest_millis, struct store_outcome *outcome,
                        struct jp_error *error)
{
    struct waiting_batch waiting = {
        .rows.dictionary = {.counts = queue->counts, .cache = queue->committer.cache},
        .outcome = outcome,
        .error = error,
    };
    int result = batch_rows_fill(&waiting.rows, batch, oldest_millis, error);
    outcome->expired = waiting.rows.expired;
    if (result == 0 && batch_rows_count(&waiting.rows) > 0)
        result = wait_for_commit(queue, &waiting, batch);
    batch_rows_free(&waiting.rows);
    return result;
}
