#include "commit.h"

#include "jvmpulse/clock.h"
#include "processes.h"

#include <gnutls/crypto.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A parameter may have 128 KiB. */
#define LOOKUP_BYTES ((size_t)100 << 10)
#define MAX_ASKED_UUID_BYTES ((size_t)8 << 10)
#define MAX_WAITING_BYTES ((size_t)24 << 20)
/* Between the starts of commits, while there are several senders. A lone one never waits. */
#define SPACING_NANOS (100 * JP_NANOS_PER_MILLI)

struct waiting_batch {
    struct waiting_batch *next;
    struct batch_rows rows;
    struct store_outcome *outcome;
    struct jp_error *error;
    int result;
    bool done;
};

struct best_record {
    uint32_t process;
    uint16_t landmark;
    uint16_t shape;
    const struct batch_rows *rows;
    const struct record_row *row;
};

struct record_key {
    uint64_t process;
    int64_t seq;
};

struct commit {
    struct committer *committer;
    struct waiting_batch *first;
    struct jp_intern uuids;
    struct jp_intern taken;     /* The record_keys that are stored, or about to be. */
    struct jp_intern landmarks; /* Of struct best_record. */
    struct jp_buffer records;
    const struct jp_buffer *parts;
};

static uint32_t number_process(struct commit *commit, const struct batch_rows *rows,
                               const struct record_row *row)
{
    return jp_intern(&commit->uuids, jp_intern_entry(&rows->processes, row->process),
                     jp_intern_key_size(&rows->processes, row->process));
}

/* False if it was taken before. */
static bool take(struct commit *commit, uint64_t process, int64_t seq)
{
    const struct record_key key = {process, seq};
    const uint32_t before = commit->taken.count;
    return jp_intern(&commit->taken, &key, sizeof(key)) == before;
}

static int note_stored(void *context, struct wire_row *row, struct jp_error *error)
{
    struct commit *commit = context;
    const struct wire_text uuid = wire_text(row);
    const int64_t seq = (int64_t)wire_number(row);
    if (!row->cut)
        take(commit, jp_intern(&commit->uuids, uuid.data, uuid.size), seq);
    return commit->taken.failed ? fail_for_memory(error) : 0;
}

/* Asks about the keys in `keys`, an array that has yet to be closed, and empties it. */
static int ask_if_stored(struct commit *commit, struct jp_buffer *keys, struct jp_error *error)
{
    jp_buffer_puts(keys, "]");
    const struct clickhouse_statement statement = {
        .sql = "SELECT process, seq FROM records"
               " WHERE (process, seq) IN {keys:Array(Tuple(String, Int64))} FORMAT RowBinary",
        .parameters = (struct clickhouse_value[]){{"keys", keys->data, true}, {0}},
    };
    keys->size = 0;
    return keys->failed
               ? fail_for_memory(error)
               : wire_select(commit->committer->client, &statement, note_stored, commit, error);
}

/* It names each record, so that the table's key spares it the processes' earlier ones. */
static int find_stored(struct commit *commit, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer keys = {0};
    int result = 0;
    for (const struct waiting_batch *batch = commit->first; batch; batch = batch->next) {
        for (size_t i = 0; i < batch_rows_count(&batch->rows) && result == 0; i++) {
            const struct record_row *row = batch_rows_at(&batch->rows, i);
            /* Unasked, a record is stored again, and still counted once. */
            if (jp_intern_key_size(&batch->rows.processes, row->process) > MAX_ASKED_UUID_BYTES)
                continue;
            jp_buffer_puts(&keys, keys.size == 0 ? "[(" : ",(");
            clickhouse_put_quoted(&keys, jp_intern_entry(&batch->rows.processes, row->process));
            jp_buffer_printf(&keys, ",%" PRId64 ")", row->seq);
            if (keys.size > LOOKUP_BYTES)
                result = ask_if_stored(commit, &keys, error);
        }
    }
    return result == 0 && (keys.size > 0 || keys.failed) ? ask_if_stored(commit, &keys, error)
                                                         : result;
}

static void put_span(struct jp_buffer *out, const struct jp_buffer *from, struct span span)
{
    jp_buffer_append(out, from->data + span.start, span.end - span.start);
}

static void offer_landmarks(struct commit *commit, uint32_t process, const struct batch_rows *rows,
                            const struct record_row *row)
{
    for (size_t i = 0; i < LANDMARK_COUNT; i++) {
        if (row->ranks[i] == 0)
            continue;
        const struct best_record offer = {process, (uint16_t)i,
                                          (uint16_t)(i == LAST ? row->shape : 0), rows, row};
        const uint32_t number = jp_intern(&commit->landmarks, &offer, commit->landmarks.key_size);
        if (commit->landmarks.failed)
            return;
        struct best_record *best = jp_intern_entry(&commit->landmarks, number);
        if (!best->row || row->ranks[i] > best->row->ranks[i])
            *best = offer;
    }
}

static void gather_records(struct commit *commit, struct waiting_batch *batch)
{
    const struct batch_rows *rows = &batch->rows;
    *batch->outcome = (struct store_outcome){.expired = rows->expired};
    for (size_t i = 0; i < batch_rows_count(rows); i++) {
        const struct record_row *row = batch_rows_at(rows, i);
        const uint32_t process = number_process(commit, rows, row);
        if (!row->expired && !take(commit, process, row->seq)) {
            batch->outcome->duplicates++;
            continue;
        }
        offer_landmarks(commit, process, rows, row);
        if (row->expired)
            continue;
        batch->outcome->stored++;
        wire_put_number(&commit->records, commit->committer->writer);
        wire_put_number(&commit->records, ++commit->committer->arrival);
        put_span(&commit->records, &rows->bytes, row->record);
    }
}

struct minute_row {
    int64_t day;
    int64_t start_millis;
    int64_t changes;
    int64_t oldest_millis;
};

static void count_minutes(struct jp_intern *minutes, const struct batch_rows *rows)
{
    for (size_t i = 0; i < batch_rows_count(rows); i++) {
        const struct record_row *row = batch_rows_at(rows, i);
        if (row->expired)
            continue;
        const int64_t key[] = {row->age_millis / PARTITION_MILLIS,
                               row->start_millis - row->start_millis % ROLLUP_MINUTE_MILLIS};
        const uint32_t number = jp_intern(minutes, key, sizeof(key));
        if (minutes->failed)
            return;
        struct minute_row *minute = jp_intern_entry(minutes, number);
        if (minute->changes++ == 0 || row->age_millis < minute->oldest_millis)
            minute->oldest_millis = row->age_millis;
    }
}

/* Duplicates count too, since the attempt that stored them may have failed before this insert. */
static int insert_minutes(const struct commit *commit, struct jp_error *error)
{
    struct jp_intern minutes = {.key_size = offsetof(struct minute_row, changes),
                                .entry_size = sizeof(struct minute_row)};
    for (const struct waiting_batch *batch = commit->first; batch; batch = batch->next)
        count_minutes(&minutes, &batch->rows);
    JP_AUTO_BUFFER struct jp_buffer out = {.failed = minutes.failed};
    for (uint32_t i = 0; i < minutes.count; i++) {
        const struct minute_row *minute = jp_intern_entry(&minutes, i);
        wire_put_number(&out, (uint64_t)minute->day);
        wire_put_number(&out, (uint64_t)minute->start_millis);
        wire_put_number(&out, (uint64_t)minute->changes);
        wire_put_number(&out, (uint64_t)minute->oldest_millis);
        wire_put_number(&out, commit->committer->arrival);
    }
    jp_intern_free(&minutes);
    return wire_insert(commit->committer->client,
                       "INSERT INTO minutes (day, start_millis, changes, oldest_millis, arrival)"
                       " FORMAT RowBinary",
                       &out, error);
}

static int insert_landmarks(const struct commit *commit, struct jp_error *error)
{
    static const char *const names[LANDMARK_COUNT] = {
        [INFO] = "info",   [STATUS] = "status",     [MEMORY] = "memory",
        [FIRST] = "first", [IDENTITY] = "identity", [LAST] = "last",
    };
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    for (uint32_t number = 0; number < commit->landmarks.count; number++) {
        const struct best_record *best = jp_intern_entry(&commit->landmarks, number);
        char name[32];
        (void)snprintf(name, sizeof(name), "%s/%u", names[best->landmark], best->shape);
        wire_put_text(&out, jp_intern_entry(&commit->uuids, best->process));
        wire_put_text(&out, best->shape ? name : names[best->landmark]);
        wire_put_number(&out, best->row->ranks[best->landmark]);
        wire_put_number(&out, (uint64_t)best->row->age_millis);
        put_span(&out, &best->rows->bytes, best->row->landmark_body);
    }
    return wire_insert(
        commit->committer->client,
        "INSERT INTO processes (process, landmark, rank, age_millis, body) FORMAT RowBinary", &out,
        error);
}

/* What the landmarks say is all that the index needs. */
static int insert_index_rows(const struct commit *commit, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    const struct record_row *previous = NULL;
    for (uint32_t number = 0; number < commit->landmarks.count; number++) {
        const struct best_record *best = jp_intern_entry(&commit->landmarks, number);
        if (best->row != previous)
            put_span(&out, &best->rows->bytes, best->row->index_row);
        previous = best->row;
    }
    return process_index_insert(commit->committer->client, &out, error);
}

static int run_commit(struct commit *commit, struct jp_error *error)
{
    int result = find_stored(commit, error);
    if (result != 0)
        return result;
    for (struct waiting_batch *batch = commit->first; batch; batch = batch->next)
        gather_records(commit, batch);
    if (commit->taken.failed || commit->uuids.failed || commit->landmarks.failed)
        return fail_for_memory(error);

    result =
        wire_insert(commit->committer->client,
                    "INSERT INTO dictionary_parts (day, dictionary, number, part) FORMAT RowBinary",
                    commit->parts, error);
    if (result == 0)
        result = insert_landmarks(commit, error);
    if (result == 0)
        result = insert_index_rows(commit, error);
    if (result == 0)
        result = wire_insert(commit->committer->client,
                             "INSERT INTO records (writer, arrival, " ROWS_RECORD_COLUMNS
                             ") FORMAT RowBinary",
                             &commit->records, error);
    return result == 0 ? insert_minutes(commit, error) : result;
}

/* Sets each batch's outcome. */
static int commit_batches(struct committer *committer, struct waiting_batch *first,
                          const struct jp_buffer *parts, struct jp_error *error)
{
    const uint64_t now = (uint64_t)jp_clock_nanos(CLOCK_REALTIME);
    committer->arrival = JP_MAX(committer->arrival, now);
    struct commit commit = {
        .committer = committer,
        .first = first,
        .parts = parts,
        .landmarks = {.key_size = offsetof(struct best_record, rows),
                      .entry_size = sizeof(struct best_record)},
        .taken = {.key_size = sizeof(struct record_key), .entry_size = sizeof(struct record_key)},
    };
    const int result = run_commit(&commit, error);
    jp_intern_free(&commit.uuids);
    jp_intern_free(&commit.taken);
    jp_intern_free(&commit.landmarks);
    jp_buffer_free(&commit.records);
    return result;
}

int commit_queue_init(struct commit_queue *queue, struct clickhouse *client)
{
    queue->committer = (struct committer){.client = client};
    queue->end = &queue->first;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    (void)gnutls_rnd(GNUTLS_RND_NONCE, &queue->committer.writer, sizeof(queue->committer.writer));
    return dictionary_writer_init(&queue->committer.dictionary);
}

void commit_queue_free(struct commit_queue *queue)
{
    dictionary_writer_free(&queue->committer.dictionary);
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->changed);
}

/* Fails the batches that were packed before `era`, and returns the list of the others. */
static struct waiting_batch *refuse_stale(struct waiting_batch *first, uint64_t era)
{
    for (struct waiting_batch **link = &first; *link;) {
        struct waiting_batch *batch = *link;
        if (batch->rows.era == 0 || batch->rows.era == era) {
            link = &batch->next;
            continue;
        }
        batch->result = jp_fail(batch->error, -ESTALE, "the store failed while the batch waited");
        batch->done = true;
        *link = batch->next;
    }
    return first;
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
    JP_AUTO_BUFFER struct jp_buffer parts = {0};
    const uint64_t era = dictionary_take_parts(&queue->committer.dictionary, &parts);
    struct waiting_batch *first = refuse_stale(queue->first, era);
    queue->first = NULL;
    queue->end = &queue->first;
    queue->waiting_bytes = 0;
    queue->next_commit_nanos = first && first->next ? jp_monotonic_nanos() + SPACING_NANOS : 0;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);

    struct jp_error error = {0};
    const int result = commit_batches(&queue->committer, first, &parts, &error);
    if (result != 0)
        dictionary_start_era(&queue->committer.dictionary);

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
    queue->waiting_bytes += waiting->rows.bytes.size;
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
        .rows.dictionary = &queue->committer.dictionary,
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
