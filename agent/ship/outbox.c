#include "ship/outbox.h"

#include "ship/outbox_state.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <string.h>
#include <unistd.h>

#define FIRST_PAUSE_NS (250 * JP_NANOS_PER_MILLI)
#define LONGEST_PAUSE_NS (15 * JP_NANOS_PER_SECOND)
#define LONGEST_RETRY_AFTER_S 300
#define EXIT_PAUSE_NS (25 * JP_NANOS_PER_MILLI)
#define START_DELAY_NS (200 * JP_NANOS_PER_MILLI)
/* A paused stream that is not tried for this long has nothing left to send. */
#define IDLE_STREAM_NS (60 * JP_NANOS_PER_SECOND)

enum {
    /* Enough to ride out a blip, while a destination that is plainly down does not delay exit. */
    EXIT_ATTEMPTS = 3,
    /* After this many, a stream or a batch no longer holds up the others. */
    MAX_REJECTIONS = 3
};

static void report(struct outbox *outbox, enum delivery result, const char *reason)
{
    const struct destination *to = outbox->destination;
    const bool failing = result != DELIVERY_DONE;
    if (failing && outbox->deadline == INT64_MAX)
        status_off(to->kind, "%s", reason);
    if (failing == outbox->failing)
        return;
    outbox->failing = failing;
    if (failing) {
        log_line("cannot send records to %s (%s); %s", to->address, reason,
                 result == DELIVERY_RETRY ? "keeping them and retrying" : "dropping them");
    } else {
        status_on(to->kind);
        log_line("sending records to %s again", to->address);
    }
}

/* Doubles each time. The jitter keeps a fleet from coming back all at once. */
static int64_t next_attempt(struct outbox *outbox, int64_t *pause_ns)
{
    const int64_t now = jp_monotonic_nanos();
    if (outbox->closing)
        return now + EXIT_PAUSE_NS;
    *pause_ns = JP_MIN(JP_MAX(*pause_ns * 2, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
    const int64_t asked_ns =
        JP_MIN(outbox->failure.retry_after_s, LONGEST_RETRY_AFTER_S) * JP_NANOS_PER_SECOND;
    const int64_t least_ns = JP_MAX(*pause_ns / 2, asked_ns);
    return now + least_ns + least_ns / 1024 * (rand_r(&outbox->seed) % 1024);
}

/* Under the lock. Pauses the outbox or only the batch's stream; see struct stream. */
static void back_off(struct outbox *outbox, struct batch *batch)
{
    struct stream *stream = &outbox->streams[batch->stream];
    const bool rejected = outbox->failure.others_may_pass;
    batch->rejections += rejected;
    stream->rejections += rejected;
    stream->exit_rejections += rejected && outbox->closing;
    outbox->exit_failures += !rejected && outbox->closing;
    if (!rejected || JP_MAX(stream->rejections, batch->rejections) < MAX_REJECTIONS) {
        outbox->not_before = next_attempt(outbox, &outbox->pause_ns);
        if (rejected)
            stream->not_before = outbox->not_before;
        return;
    }
    stream->pause_ns = JP_MAX(stream->pause_ns, outbox->pause_ns);
    outbox->pause_ns = 0;
    /* At exit a stream gets one more attempt than a batch, which falls to its next batch. */
    stream->not_before = stream->exit_rejections > MAX_REJECTIONS
                             ? INT64_MAX
                             : next_attempt(outbox, &stream->pause_ns);
}

/* Under the lock. */
static void end_pauses(struct outbox *outbox)
{
    const int64_t now = jp_monotonic_nanos();
    outbox->not_before = 0;
    for (int i = 0; i < BATCH_STREAMS; i++)
        outbox->streams[i].not_before = JP_MIN(outbox->streams[i].not_before, now);
}

/* Under the lock. */
static void return_claim(struct outbox *outbox, struct claim *claim, bool spent)
{
    claim->spent = spent;
    claim->next = outbox->returned;
    outbox->returned = claim;
    outbox->backlog |= !spent;
    outbox->has_kept |= !spent;
}

/* Under the lock. */
static void settle(struct outbox *outbox, enum delivery result)
{
    struct batch *batch = outbox->in_flight.batch;
    struct claim *claim = outbox->in_flight.claim;
    outbox->in_flight = (struct parcel){0};
    if (claim)
        return_claim(outbox, claim, result != DELIVERY_RETRY);
    if (result == DELIVERY_RETRY) {
        back_off(outbox, batch);
        if (claim)
            batch_destroy(batch);
        else
            queue_put_back(&outbox->queue, batch);
        return;
    }

    outbox->pause_ns = 0;
    outbox->streams[batch->stream] = (struct stream){0};
    if (result == DELIVERY_DONE) {
        batch_destroy(batch);
    } else if (result == DELIVERY_TOO_LARGE && batch->lean_body) {
        batch_drop_profiles(batch);
        queue_put_back(&outbox->queue, batch);
    } else {
        batch_drop(batch);
    }
}

int64_t outbox_skipped_streams_due(const struct outbox *outbox)
{
    int64_t due = INT64_MAX;
    for (int i = 0; i < BATCH_STREAMS; i++)
        if (outbox->skipped_streams & 1U << i)
            due = JP_MIN(due, outbox->streams[i].not_before);
    return due;
}

/*
 * Under the lock. The oldest of the least rejected batches whose streams are not paused, or NULL.
 * Lowers `wake` to the end of each pause that holds a batch back.
 */
static struct batch *choose_queued(const struct outbox *outbox, int64_t now, int64_t *wake)
{
    struct batch *chosen = NULL;
    for (struct batch *batch = outbox->queue.head; batch; batch = batch->next) {
        const int64_t not_before = outbox->streams[batch->stream].not_before;
        if (now < not_before)
            *wake = JP_MIN(*wake, not_before);
        else if (batch->rejections < MAX_REJECTIONS)
            return batch;
        else if (!chosen || batch->rejections < chosen->rejections)
            chosen = batch;
    }
    return chosen;
}

/* Under the lock. Makes room for another stream's file. */
static void unload_if_paused(struct outbox *outbox, int64_t now)
{
    const struct parcel loaded = outbox->loaded;
    if (!loaded.batch || now >= outbox->streams[loaded.batch->stream].not_before)
        return;
    outbox->loaded = (struct parcel){0};
    batch_destroy(loaded.batch);
    return_claim(outbox, loaded.claim, false);
    pthread_cond_broadcast(&outbox->changed);
}

/*
 * Under the lock. Waits until a batch may be sent, and returns it; NULL if there will be none. The
 * keeper loads a batch only when the last has been sent, so fresh batches get their turn while a
 * backlog drains.
 */
static struct batch *await_batch(struct outbox *outbox)
{
    for (;;) {
        const int64_t now = jp_monotonic_nanos();
        unload_if_paused(outbox, now);
        int64_t wake = INT64_MAX;
        struct batch *next =
            outbox->loaded.batch ? outbox->loaded.batch : choose_queued(outbox, now, &wake);
        const bool has_work = next || wake != INT64_MAX || outbox->backlog ||
                              outbox_skipped_streams_due(outbox) != INT64_MAX;
        if (outbox->closing &&
            (!has_work || outbox->exit_failures >= EXIT_ATTEMPTS || now >= outbox->deadline))
            return NULL;
        if (next && now >= outbox->not_before)
            return next;
        wait_until(&outbox->changed, &outbox->lock, next ? outbox->not_before : wake);
    }
}

/* Under the lock. Whether the server still rejects something other than the batch in flight. */
static bool has_other_rejections(const struct outbox *outbox)
{
    const int64_t now = jp_monotonic_nanos();
    for (unsigned i = 0; i < BATCH_STREAMS; i++)
        if (i != outbox->in_flight.batch->stream && outbox->streams[i].rejections > 0 &&
            now - IDLE_STREAM_NS < outbox->streams[i].not_before)
            return true;
    for (const struct batch *batch = outbox->queue.head; batch; batch = batch->next)
        if (batch->rejections >= MAX_REJECTIONS)
            return true;
    return false;
}

/* Entered and left under the lock. */
static void send_batch(struct outbox *outbox, struct batch *batch)
{
    if (batch == outbox->loaded.batch) {
        outbox->in_flight = outbox->loaded;
        outbox->loaded = (struct parcel){0};
    } else {
        outbox->in_flight = (struct parcel){.batch = queue_take(&outbox->queue, batch)};
    }
    const bool may_recover = !outbox->failing || !has_other_rejections(outbox);
    pthread_mutex_unlock(&outbox->lock);

    struct attempt attempt = {.deadline = &outbox->deadline};
    const enum delivery result = outbox->destination->send(outbox->destination, batch, &attempt);
    if (result == DELIVERY_DONE ? may_recover : jp_monotonic_nanos() < outbox->deadline)
        report(outbox, result, attempt.reason);

    pthread_mutex_lock(&outbox->lock);
    outbox->failure = result == DELIVERY_DONE ? (struct attempt){0} : attempt;
    settle(outbox, result);
    pthread_cond_broadcast(&outbox->changed);
}

/* Returns false if neither the destination nor its fallback can work. */
static bool prepare(struct outbox *outbox)
{
    struct destination *first = outbox->destination;
    struct attempt attempt = {.deadline = &outbox->deadline};
    if (!first->prepare || first->prepare(first, &attempt))
        return true;

    status_off(first->kind, "%s", attempt.reason);
    if (strcmp(first->kind, "collector") == 0)
        status_warn("cannot send records to %s (%s); recording to %s instead", first->address,
                    attempt.reason,
                    outbox->fallback ? outbox->fallback->address : "the file alone");
    else
        status_warn("cannot send records to %s (%s); it will get none", first->address,
                    attempt.reason);
    outbox->destination = outbox->fallback;
    outbox->fallback = first; /* Kept only to be destroyed. */
    return outbox->destination != NULL;
}

/* Under the lock. */
static bool start_keeper(struct outbox *outbox, pthread_t *keeper)
{
    const int error = cost_start_thread("jvmpulse-spool", keeper_run, outbox, keeper);
    if (error)
        status_warn("cannot start a thread for the spool: %s", strerror(-error));
    outbox->backlog = !error;
    return !error;
}

/* Entered and left under the lock. */
static void await_keeper(struct outbox *outbox, pthread_t keeper)
{
    outbox->sender_done = true;
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
    pthread_join(keeper, NULL);
    pthread_mutex_lock(&outbox->lock);
}

/* Entered and left under the lock. */
static void send_all(struct outbox *outbox)
{
    if (!await_batch(outbox))
        return;
    pthread_mutex_unlock(&outbox->lock);
    const struct destination *wanted = outbox->destination;
    const bool usable = prepare(outbox);
    pthread_mutex_lock(&outbox->lock);

    if (!usable) {
        outbox->unusable = true;
        while (outbox->queue.head)
            batch_destroy(queue_pop(&outbox->queue));
        return;
    }
    outbox->address = outbox->destination->address;
    /* The spool's batches are not meant for the fallback. */
    pthread_t keeper;
    const bool spools =
        outbox->spool && outbox->destination == wanted && start_keeper(outbox, &keeper);
    for (struct batch *batch; (batch = await_batch(outbox));)
        send_batch(outbox, batch);
    if (spools)
        await_keeper(outbox, keeper);
}

/* Under the lock. */
static size_t records_only_in_memory(const struct outbox *outbox)
{
    const struct parcel *sent = &outbox->in_flight;
    return outbox->queue.records + (sent->batch && !sent->claim ? sent->batch->records : 0);
}

/* Under the lock. */
static bool has_spooled_records(const struct outbox *outbox)
{
    return outbox->has_kept || outbox->in_flight.claim;
}

static void destroy(struct outbox *outbox)
{
    if (outbox->queue.records > 0)
        log_line("leaving %s with %zu records not delivered", outbox->address,
                 outbox->queue.records);
    while (outbox->queue.head)
        batch_drop(queue_pop(&outbox->queue));
    destination_destroy(outbox->destination);
    destination_destroy(outbox->fallback);
    spool_destroy(outbox->spool);
    pthread_cond_destroy(&outbox->changed);
    pthread_mutex_destroy(&outbox->lock);
    free(outbox);
}

static void run(void *argument)
{
    struct outbox *outbox = argument;
    pthread_mutex_lock(&outbox->lock);
    send_all(outbox);
    outbox->finished = true;
    const bool retired = outbox->retired;
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
    if (retired)
        destroy(outbox);
}

struct outbox *outbox_start(struct destination *destination, struct destination *fallback,
                            struct spool *spool, size_t queue_bytes)
{
    struct outbox *outbox = destination ? calloc(1, sizeof(*outbox)) : NULL;
    if (!outbox) {
        status_warn("cannot set up a destination: out of memory");
        destination_destroy(destination);
        destination_destroy(fallback);
        spool_destroy(spool);
        return NULL;
    }
    const int64_t now = jp_monotonic_nanos();
    outbox->destination = destination;
    outbox->fallback = fallback;
    outbox->spool = spool;
    outbox->address = destination->address;
    outbox->seed = (unsigned)now ^ (unsigned)getpid();
    outbox->queue.limit = queue_bytes;
    outbox->deadline = INT64_MAX;
    /* Loading a library takes the dynamic linker's lock, which a starting JVM needs often. */
    outbox->not_before = destination->prepare ? now + START_DELAY_NS : 0;
    pthread_mutex_init(&outbox->lock, NULL);
    wait_init(&outbox->changed);

    pthread_t thread;
    const int error = cost_start_thread("jvmpulse-send", run, outbox, &thread);
    if (error) {
        status_warn("cannot start a thread for %s: %s", destination->address, strerror(-error));
        destroy(outbox);
        return NULL;
    }
    pthread_detach(thread);
    return outbox;
}

void outbox_set_queue_bytes(struct outbox *outbox, size_t queue_bytes)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->queue.limit = queue_bytes;
    pthread_mutex_unlock(&outbox->lock);
}

void outbox_submit(struct outbox *outbox, const struct batch *batch)
{
    struct batch *copy = batch_copy(batch);
    if (!copy) {
        status_dropped("profiles", batch->profiles);
        status_dropped("records", batch->records);
        return;
    }
    pthread_mutex_lock(&outbox->lock);
    copy->id = outbox->next_id++;
    copy->queued_ns = jp_monotonic_nanos();
    if (outbox->unusable)
        batch_destroy(copy);
    else
        queue_push(&outbox->queue, copy);
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
}

void outbox_close(struct outbox *outbox, int64_t deadline)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->closing = true;
    outbox->deadline = deadline;
    end_pauses(outbox);
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
}

void outbox_wait(struct outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    while (!outbox->finished && wait_until(&outbox->changed, &outbox->lock, outbox->deadline))
        continue;
    const size_t unsent = records_only_in_memory(outbox);
    const bool spooled = has_spooled_records(outbox);
    const char *address = outbox->address;
    pthread_mutex_unlock(&outbox->lock);
    if (unsent > 0)
        log_line("exiting with %zu records not delivered to %s", unsent, address);
    if (spooled)
        log_line("exiting with records for %s in the spool, for the next agent to send", address);
}

void outbox_await_delivery(struct outbox *outbox, int64_t deadline)
{
    pthread_mutex_lock(&outbox->lock);
    end_pauses(outbox);
    outbox->failure = (struct attempt){0};
    pthread_cond_broadcast(&outbox->changed);
    while ((records_only_in_memory(outbox) > 0 || has_spooled_records(outbox)) &&
           !outbox->finished && !*outbox->failure.reason &&
           wait_until(&outbox->changed, &outbox->lock, deadline))
        continue;
    const size_t unsent = records_only_in_memory(outbox);
    const bool spooled = has_spooled_records(outbox);
    const struct attempt failure = outbox->failure;
    const char *address = outbox->address;
    pthread_mutex_unlock(&outbox->lock);
    if (unsent > 0)
        log_line("%zu records have not reached %s yet (%s); the agent keeps trying", unsent,
                 address, *failure.reason ? failure.reason : "no reply within flush_timeout");
    if (spooled)
        log_line("records for %s wait in the spool; the agent keeps trying", address);
}

void outbox_retire(struct outbox *outbox, int64_t deadline)
{
    outbox_close(outbox, deadline);
    pthread_mutex_lock(&outbox->lock);
    outbox->retired = true;
    const bool finished = outbox->finished;
    pthread_mutex_unlock(&outbox->lock);
    if (finished)
        destroy(outbox);
}
