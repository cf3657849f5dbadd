/*
 * An outbox has a sender thread and, with the option `spool`, a spool writer thread. The spool
 * writer moves batches to and from the disk. It works on copies, so a destination that hangs keeps
 * nothing from the disk, and a disk that hangs keeps nothing from the destination.
 *
 *     outbox_submit() -> queue ----------------> in_flight -> destination
 *                          |                         ^
 *                          +---> spool --> loaded ---+
 *
 * A batch that is not delivered within a short grace is saved, and leaves the queue. If it is in
 * flight by then, it keeps a claim on its file, and the outcome of the attempt decides whether the
 * file is removed. So a batch is always in memory or in a file, or both, until it is delivered or
 * counted as lost. Neither thread holds the outbox's lock while it sends or uses the disk.
 */
#include "ship/outbox.h"

#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define FIRST_PAUSE_NS (250 * JP_NANOS_PER_MILLI)
#define LONGEST_PAUSE_NS (15 * JP_NANOS_PER_SECOND)
#define LONGEST_RETRY_AFTER_S 300
#define EXIT_PAUSE_NS (25 * JP_NANOS_PER_MILLI)
#define START_DELAY_NS (200 * JP_NANOS_PER_MILLI)
/* A paused stream that is not tried for this long has nothing left to send. */
#define IDLE_STREAM_NS (60 * JP_NANOS_PER_SECOND)
/* A batch that is delivered this soon never touches the disk. */
#define GRACE_NS (500 * JP_NANOS_PER_MILLI)
/* The grace is shorter at exit, because a JVM that is slow to exit may be killed. */
#define EXIT_GRACE_NS (50 * JP_NANOS_PER_MILLI)
#define SAVE_PAUSE_NS JP_NANOS_PER_SECOND
/* The time between scans for files that other processes have left. */
#define SCAN_PAUSE_NS (5 * JP_NANOS_PER_SECOND)

enum {
    /* Enough to ride out a blip, while a destination that is plainly down does not delay exit. */
    EXIT_ATTEMPTS = 3,
    /* After this many, a stream or a batch no longer holds up the others. */
    MAX_REJECTIONS = 3
};

/* A batch, and the claim on its file if it has one. */
struct pending_batch {
    struct batch *batch;
    struct claim *claim;
};

/*
 * A failure pauses the whole outbox. But when a server keeps rejecting one stream, that stream
 * pauses alone, and the others go on. Within a stream, the batch that keeps being rejected gives
 * way to the rest. So an outage costs a server one retry per stream and pause, not one per batch.
 */
struct stream {
    unsigned rejections;      /* Since its last success. */
    unsigned exit_rejections; /* Those of them since the outbox began to close. */
    int64_t pause_ns;
    int64_t not_before; /* INT64_MAX once it has been given up at exit. */
};

struct outbox {
    /* The sender's own. */
    struct destination *destination;
    struct destination *fallback;
    bool failing;
    unsigned seed;

    /* The spool writer's own. May be NULL. */
    struct spool *spool;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct queue queue;
    struct pending_batch in_flight;
    struct pending_batch loaded; /* From the spool, to be sent next. */
    struct claim *returned;      /* A list, for the spool writer to release. */
    uint64_t next_id;
    const char *address;
    int64_t pause_ns; /* 0 unless the last attempt is to be repeated. */
    int64_t not_before;
    int exit_failures;
    struct stream streams[BATCH_STREAMS];
    unsigned skipped_streams; /* A bit for each that was paused, and has files in the spool. */
    bool backlog;             /* The spool may hold something to send. */
    bool has_spooled;         /* The spool is known to hold something. */
    bool closing;
    bool unusable;
    bool sender_done;
    bool finished;
    bool retired;
    struct attempt failure; /* The last attempt's, or an empty reason. */
    _Atomic int64_t deadline;
    int64_t hurried_until;
};

/* Under the lock. When the first of the skipped streams may be sent, or INT64_MAX. */
static int64_t skipped_streams_due(const struct outbox *outbox)
{
    int64_t due = INT64_MAX;
    for (int i = 0; i < BATCH_STREAMS; i++)
        if (outbox->skipped_streams & 1U << i)
            due = JP_MIN(due, outbox->streams[i].not_before);
    return due;
}

/* The spool writer. Its functions are entered and left under the lock, except the last. */

struct spool_writer {
    struct outbox *outbox;
    int64_t next_save;
    int64_t next_scan;
    bool saw_closing;
};

static void release_claim(struct outbox *outbox, struct claim *claim)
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

static int64_t save_time(const struct spool_writer *writer, const struct batch *batch)
{
    const struct outbox *outbox = writer->outbox;
    if (!batch)
        return INT64_MAX;
    const bool is_hurried = batch->queued_ns < outbox->hurried_until;
    const int64_t deadline = is_hurried ? outbox->hurried_until : outbox->deadline;
    int64_t grace_ns = outbox->closing || is_hurried ? EXIT_GRACE_NS : GRACE_NS;
    if (outbox->pause_ns > 0 || outbox->streams[batch->stream].pause_ns > 0 ||
        outbox->sender_done || deadline - batch->queued_ns < 2 * grace_ns)
        grace_ns = 0;
    return JP_MAX(batch->queued_ns + grace_ns, writer->next_save);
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

/* Frees the saved batch, unless it is being sent: then the outcome decides what stays. */
static void replace_with_file(struct outbox *outbox, struct batch *original, struct claim *claim)
{
    if (original && original == outbox->in_flight.batch) {
        outbox->in_flight.claim = claim;
        return;
    }
    if (original) {
        batch_destroy(queue_take(&outbox->queue, original));
        outbox->backlog = outbox->has_spooled = true;
    }
    claim->remove_file = !original;
    release_claim(outbox, claim);
}

static void save_batch(struct spool_writer *writer, const struct batch *batch)
{
    struct outbox *outbox = writer->outbox;
    struct batch *copy = batch_copy(batch);
    struct claim *claim = NULL;
    pthread_mutex_unlock(&outbox->lock);
    const int error = copy ? spool_save(outbox->spool, copy, &claim) : -ENOMEM;
    pthread_mutex_lock(&outbox->lock);

    struct batch *original = copy ? find_original(outbox, copy) : NULL;
    batch_destroy(copy);
    if (!error)
        replace_with_file(outbox, original, claim);
    else if (error != -E2BIG)
        writer->next_save = jp_monotonic_nanos() + SAVE_PAUSE_NS;
    else if (original)
        original->too_large_to_spool = true;
    /* The last window goes ahead of other processes' batches. */
    if (outbox->closing)
        spool_rewind(outbox->spool);
}

/* Nothing is loaded during a pause: the claim would keep others from sending or evicting the file.
 */
static int64_t load_time(const struct spool_writer *writer)
{
    const struct outbox *outbox = writer->outbox;
    if (outbox->loaded.batch || outbox->in_flight.claim || outbox->sender_done)
        return INT64_MAX;
    const int64_t next_scan = JP_MIN(writer->next_scan, skipped_streams_due(outbox));
    return JP_MAX(outbox->not_before, outbox->backlog ? 0 : next_scan);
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

static void load_batch(struct spool_writer *writer)
{
    struct outbox *outbox = writer->outbox;
    struct pending_batch loaded = {0};
    const unsigned paused = paused_streams(outbox);
    unsigned skipped = 0;
    pthread_mutex_unlock(&outbox->lock);
    loaded.batch = spool_load(outbox->spool, paused, &skipped, &loaded.claim);
    pthread_mutex_lock(&outbox->lock);

    if (loaded.batch)
        loaded.batch->id = outbox->next_id++;
    outbox->loaded = loaded;
    outbox->backlog = loaded.batch != NULL;
    outbox->skipped_streams = skipped;
    outbox->has_spooled = loaded.batch || skipped;
    writer->next_scan = jp_monotonic_nanos() + SCAN_PAUSE_NS;
}

/* False when there is nothing more to do. */
static bool writer_step(struct spool_writer *writer)
{
    struct outbox *outbox = writer->outbox;
    if (outbox->closing && !writer->saw_closing) {
        writer->saw_closing = true;
        writer->next_save = 0;
        spool_rewind(outbox->spool);
    }
    const int64_t now = jp_monotonic_nanos();
    const struct batch *unsaved = oldest_unsaved(outbox);
    const int64_t save_at = save_time(writer, unsaved);
    const int64_t load_at = load_time(writer);

    struct claim *claim = outbox->returned;
    if (claim) {
        outbox->returned = claim->next;
        release_claim(outbox, claim);
    } else if (save_at <= now) {
        save_batch(writer, unsaved);
    } else if (load_at <= now) {
        load_batch(writer);
    } else if (outbox->sender_done) {
        return false;
    } else {
        wait_until(&outbox->changed, &outbox->lock,
                   JP_MIN(JP_MIN(save_at, load_at), now + SCAN_PAUSE_NS));
        return true;
    }
    pthread_cond_broadcast(&outbox->changed);
    return true;
}

/* Returns once the sender is done and the spool has all that it can take. */
static void run_spool_writer(void *argument)
{
    struct outbox *outbox = argument;
    struct spool_writer writer = {.outbox = outbox};
    pthread_mutex_lock(&outbox->lock);
    while (writer_step(&writer))
        continue;
    const struct pending_batch unsent = outbox->loaded;
    outbox->loaded = (struct pending_batch){0};
    batch_destroy(unsent.batch);
    if (unsent.claim)
        release_claim(outbox, unsent.claim);
    pthread_mutex_unlock(&outbox->lock);
}

/* The sender. */

static void report_outcome(struct outbox *outbox, enum delivery result, const char *reason)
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
static void return_claim(struct outbox *outbox, struct claim *claim, bool remove_file)
{
    claim->remove_file = remove_file;
    claim->next = outbox->returned;
    outbox->returned = claim;
    outbox->backlog |= !remove_file;
    outbox->has_spooled |= !remove_file;
}

/* Under the lock. */
static void finish_attempt(struct outbox *outbox, enum delivery result)
{
    struct batch *batch = outbox->in_flight.batch;
    struct claim *claim = outbox->in_flight.claim;
    outbox->in_flight = (struct pending_batch){0};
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
    const struct pending_batch loaded = outbox->loaded;
    if (!loaded.batch || now >= outbox->streams[loaded.batch->stream].not_before)
        return;
    outbox->loaded = (struct pending_batch){0};
    batch_destroy(loaded.batch);
    return_claim(outbox, loaded.claim, false);
    pthread_cond_broadcast(&outbox->changed);
}

/*
 * Under the lock. Waits until a batch may be sent, and returns it; NULL if there will be none. The
 * spool writer loads a batch only when the last has been sent, so fresh batches are sent in between
 * while a backlog drains.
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
                              skipped_streams_due(outbox) != INT64_MAX;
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
        outbox->loaded = (struct pending_batch){0};
    } else {
        outbox->in_flight = (struct pending_batch){.batch = queue_take(&outbox->queue, batch)};
    }
    const bool may_recover = !outbox->failing || !has_other_rejections(outbox);
    pthread_mutex_unlock(&outbox->lock);

    struct attempt attempt = {.deadline = &outbox->deadline};
    const enum delivery result = outbox->destination->send(outbox->destination, batch, &attempt);
    if (result == DELIVERY_DONE ? may_recover : jp_monotonic_nanos() < outbox->deadline)
        report_outcome(outbox, result, attempt.reason);

    pthread_mutex_lock(&outbox->lock);
    outbox->failure = result == DELIVERY_DONE ? (struct attempt){0} : attempt;
    finish_attempt(outbox, result);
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
static bool start_spool_writer(struct outbox *outbox, pthread_t *writer)
{
    const int error = cost_start_thread("jvmpulse-spool", run_spool_writer, outbox, writer);
    if (error)
        status_warn("cannot start a thread for the spool: %s", strerror(-error));
    outbox->backlog = !error;
    return !error;
}

/* Entered and left under the lock. */
static void await_spool_writer(struct outbox *outbox, pthread_t writer)
{
    outbox->sender_done = true;
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
    pthread_join(writer, NULL);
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
    pthread_t writer;
    const bool spools =
        outbox->spool && outbox->destination == wanted && start_spool_writer(outbox, &writer);
    for (struct batch *batch; (batch = await_batch(outbox));)
        send_batch(outbox, batch);
    if (spools)
        await_spool_writer(outbox, writer);
}

/* Under the lock. */
static size_t records_only_in_memory(const struct outbox *outbox)
{
    const struct pending_batch *sent = &outbox->in_flight;
    return outbox->queue.records + (sent->batch && !sent->claim ? sent->batch->records : 0);
}

/* Under the lock. */
static bool has_spooled_records(const struct outbox *outbox)
{
    return outbox->has_spooled || outbox->in_flight.claim;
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

static void run_sender(void *argument)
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
    const int error = cost_start_thread("jvmpulse-send", run_sender, outbox, &thread);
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
        count_lost_records(batch->records, batch->profiles);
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

void outbox_hurry(struct outbox *outbox, int64_t deadline)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->hurried_until = deadline;
    outbox->failure = (struct attempt){0};
    end_pauses(outbox);
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
}

/* Under the lock. */
static bool is_safe(const struct outbox *outbox)
{
    const bool is_in_memory = records_only_in_memory(outbox) > 0;
    if (*outbox->failure.reason)
        return !is_in_memory || !outbox->spool;
    return !is_in_memory && !has_spooled_records(outbox);
}

void outbox_await_safety(struct outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    while (!outbox->finished && !is_safe(outbox) &&
           wait_until(&outbox->changed, &outbox->lock, outbox->hurried_until))
        continue;
    pthread_mutex_unlock(&outbox->lock);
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
