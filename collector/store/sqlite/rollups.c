#include "rollups.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/intern.h"
#include "reader.h"
#include "select/durations.h"
#include "select/process.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

/* put() writes once it holds this much. */
#define PENDING_BYTES ((size_t)2 << 20)
/* How long a content stays while no rollup names it: after put(), and after its replacement. */
#define UNPUBLISHED_MILLIS (30 * ROLLUP_MINUTE_MILLIS)
#define REPLACED_MILLIS (5 * ROLLUP_MINUTE_MILLIS)
/* What a rollup takes besides its content, in all its tables and indexes. */
#define ROW_BYTES 128
/* publish() ends a transaction after the slot that passes this, since batches wait for it. */
#define PUBLISH_NANOS (50 * JP_NANOS_PER_MILLI)

/*
 * Within a slot, rollups are ordered by their widest scope, and then by their "place":
 *
 *      47          32 31          16 15           0
 *     |   service    |    appId     |   process    |     a short hash of each
 *
 * So the rollups of one service, application or process are each one range of keys, and a filter
 * needs no index over the rollups themselves. Values that share a hash only widen a range, since
 * selection_judge() has the last word. A pending identity may turn out to have any service and
 * appId, so it has zeros for both, which no service's hash is.
 */
#define APPLICATION_SHIFT 16
#define SERVICE_SHIFT 32
#define PLACE_BITS 48

static int64_t hash(const char *value)
{
    return (int64_t)crc32(0, (const Bytef *)value, (uInt)strlen(value));
}

static int64_t hash_field(const json_t *fields, const char *key)
{
    return hash(filter_value(key, fields, NULL));
}

static int64_t service_prefix(int64_t service_hash)
{
    return (service_hash % INT16_MAX) + 1;
}

static int64_t find_place(const json_t *fields)
{
    const int64_t process = hash_field(fields, "process") & UINT16_MAX;
    if (identity_is_pending(fields))
        return process;
    return service_prefix(hash_field(fields, "service")) << SERVICE_SHIFT |
           (hash_field(fields, "appId") & UINT16_MAX) << APPLICATION_SHIFT | process;
}

/* Ends a read transaction, and returns the visitor's result or else the connection's failure. */
static int finish_reading(struct connection *connection, int result, struct jp_error *error)
{
    connection_execute(connection, "RELEASE reading");
    const int failure = connection_finish(connection, error);
    return result != 0 ? result : failure;
}

static void survey_slots(struct connection *connection, int64_t from, int64_t to,
                         struct jp_buffer *slots)
{
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection,
        "SELECT start_millis, level, changes, oldest_millis, generation, has_sealed, bytes"
        " FROM slots WHERE start_millis >= ?1 AND start_millis < ?2",
        "ii", from, to);
    while (connection_step(connection, row)) {
        const struct slot slot = {
            .start_millis = sqlite3_column_int64(row, 0),
            .level = sqlite3_column_int(row, 1),
            .changes = sqlite3_column_int64(row, 2),
            .oldest_millis = sqlite3_column_int64(row, 3),
            .generation = (uint64_t)sqlite3_column_int64(row, 4),
            .has_sealed = sqlite3_column_int(row, 5) != 0,
            .bytes = sqlite3_column_int64(row, 6),
        };
        jp_buffer_append(slots, &slot, sizeof(slot));
    }
}

static void survey_minutes(struct connection *connection, int64_t from, int64_t to,
                           struct jp_buffer *minutes)
{
    AUTO_RESET sqlite3_stmt *row =
        connection_query(connection,
                         "SELECT start_millis, changes, oldest_millis, bytes"
                         " FROM minutes WHERE start_millis >= ?1 AND start_millis < ?2",
                         "ii", from, to);
    while (connection_step(connection, row)) {
        const struct minute minute = {
            .start_millis = sqlite3_column_int64(row, 0),
            .changes = sqlite3_column_int64(row, 1),
            .oldest_millis = sqlite3_column_int64(row, 2),
            .bytes = sqlite3_column_int64(row, 3),
        };
        jp_buffer_append(minutes, &minute, sizeof(minute));
    }
}

static int survey(struct source *source, int64_t from_millis, int64_t to_millis, struct survey *out,
                  struct jp_error *error)
{
    struct connection *connection = reader_connection(source);
    out->oldest_millis = database_oldest_millis(reader_writes(source)->database);
    out->has_bytes = true;
    connection_execute(connection, "SAVEPOINT reading");
    out->is_incomplete = connection_run(connection, "SELECT 1 FROM uncounted", "") != 0;
    if (!out->is_incomplete) {
        survey_slots(connection, from_millis, to_millis, &out->slots);
        survey_minutes(connection, from_millis, to_millis, &out->minutes);
    }
    connection_check_memory(connection, !out->slots.failed && !out->minutes.failed);
    return finish_reading(connection, 0, error);
}

struct judged_identity {
    int64_t id;
    json_t *fields; /* NULL if it is not selected. */
};

/* One call of list(). */
struct listing {
    struct source *source;
    struct connection *connection;
    const struct selection *selection;
    int scope;
    rollup_visitor visit;
    void *context;
    /* Only places that have one of these values above their lowest `shift` bits can be selected. */
    struct jp_intern prefixes;
    int shift;
    struct jp_intern identities; /* Of struct judged_identity. */
};

static void add_prefix(struct listing *self, int64_t prefix)
{
    jp_intern(&self->prefixes, &prefix, sizeof(prefix));
}

/*
 * False if no filter asks for values of this key. `sql` finds the places for a value's hash, and is
 * NULL for the service, which needs no look-up.
 */
static bool narrow_by(struct listing *self, const char *key, int shift, const char *sql)
{
    bool found = false;
    for (size_t i = 0; i < self->selection->filter_count; i++) {
        const struct filter *filter = &self->selection->filters[i];
        if (filter->excludes || strcmp(filter->key, key) != 0)
            continue;
        found = true;
        self->shift = shift;
        if (shift > 0)
            add_prefix(self, 0);
        if (!sql) {
            add_prefix(self, service_prefix(hash(filter->value)));
            continue;
        }
        AUTO_RESET sqlite3_stmt *row =
            connection_query(self->connection, sql, "i", hash(filter->value));
        while (connection_step(self->connection, row))
            add_prefix(self, sqlite3_column_int64(row, 0) >> shift);
    }
    return found;
}

static void narrow(struct listing *self)
{
    if (!narrow_by(self, "process", 0, "SELECT place FROM identities WHERE process_hash = ?1") &&
        !narrow_by(self, "appId", APPLICATION_SHIFT,
                   "SELECT place FROM identities WHERE app_hash = ?1") &&
        !narrow_by(self, "service", SERVICE_SHIFT, NULL)) {
        self->shift = PLACE_BITS;
        add_prefix(self, 0);
    }
    connection_check_memory(self->connection, !self->prefixes.failed);
}

/* Lends the identity's completed fields. NULL if it is not selected. */
static json_t *judge(struct listing *self, int64_t id)
{
    const uint32_t known = self->identities.count;
    const uint32_t number = jp_intern(&self->identities, &id, sizeof(id));
    if (!connection_check_memory(self->connection, !self->identities.failed))
        return NULL;
    struct judged_identity *identity = jp_intern_entry(&self->identities, number);
    if (number == known) {
        AUTO_RESET sqlite3_stmt *row = connection_query(
            self->connection, "SELECT fields FROM identities WHERE id = ?1", "i", id);
        const bool found = connection_step(self->connection, row);
        identity->fields = reader_judge(self->source, found ? sqlite3_column_text(row, 0) : NULL);
    }
    return identity->fields;
}

static int list_range(struct listing *self, const struct slot_request *slot, int64_t widest,
                      int64_t prefix)
{
    AUTO_RESET sqlite3_stmt *row = connection_query(
        self->connection,
        "SELECT identity, type, kind, narrowest, first_offset, last_offset, records, digest,"
        " content, is_sealed FROM rollups"
        " WHERE level = ?1 AND start_millis = ?2 AND widest = ?3 AND place >= ?4 AND place < ?5"
        " AND (?6 IS NULL OR type = ?6) AND (?7 IS NULL OR kind IN (?7, '" JP_CALLS_PREFIX
        "' || ?7))"
        " AND narrowest <= ?8 AND is_sealed >= ?9",
        "iiiiittii", (int64_t)slot->level, slot->start_millis, widest, prefix << self->shift,
        (prefix + 1) << self->shift, self->selection->type, self->selection->kind,
        (int64_t)(self->scope == ANY_SCOPE ? SCOPE_FLEET : self->scope),
        (int64_t)slot->only_sealed);
    int result = 0;
    while (result == 0 && connection_step(self->connection, row)) {
        const char *kind = (const char *)sqlite3_column_text(row, 2);
        if (kind && !selection_has_kind(self->selection, kind))
            continue;
        json_t *fields = judge(self, sqlite3_column_int64(row, 0));
        if (!fields)
            continue;
        const struct rollup rollup = {
            .level = slot->level,
            .start_millis = slot->start_millis,
            .type = (const char *)sqlite3_column_text(row, 1),
            .kind = kind,
            .narrowest = (enum rollup_scope)sqlite3_column_int(row, 3),
            .widest = (enum rollup_scope)widest,
            .fields = fields,
            .first_millis = slot->start_millis + sqlite3_column_int64(row, 4),
            .last_millis = slot->start_millis + sqlite3_column_int64(row, 5),
            .records = sqlite3_column_int64(row, 6),
            .digest = (uint64_t)sqlite3_column_int64(row, 7),
            .content = (uint64_t)sqlite3_column_int64(row, 8),
            .is_sealed = sqlite3_column_int(row, 9) != 0,
        };
        if (connection_check_memory(self->connection, rollup.type && rollup.kind))
            result = self->visit(self->context, &rollup);
    }
    return result;
}

static int list_slot(struct listing *self, const struct slot_request *slot)
{
    int result = self->selection->limits ? query_limits_check_time(self->selection->limits) : 0;
    for (int widest = JP_MAX(self->scope, SCOPE_PROCESS); widest <= SCOPE_FLEET; widest++) {
        for (uint32_t i = 0; i < self->prefixes.count && result == 0; i++) {
            const int64_t *prefix = jp_intern_entry(&self->prefixes, i);
            result = list_range(self, slot, widest, *prefix);
        }
    }
    return result;
}

static int list(struct source *source, const struct slot_request *slots, size_t count,
                const struct selection *selection, int scope, rollup_visitor visit, void *context,
                struct jp_error *error)
{
    struct listing self = {
        .source = source,
        .connection = reader_connection(source),
        .selection = selection,
        .scope = scope,
        .visit = visit,
        .context = context,
        .prefixes = {.key_size = sizeof(int64_t), .entry_size = sizeof(int64_t)},
        .identities = {.key_size = sizeof(int64_t), .entry_size = sizeof(struct judged_identity)},
    };
    reader_select(source, selection);
    connection_execute(self.connection, "SAVEPOINT reading");
    narrow(&self);
    int result = 0;
    for (size_t i = 0; i < count && result == 0 && reader_may_continue(source); i++)
        result = list_slot(&self, &slots[i]);
    for (uint32_t i = 0; i < self.identities.count; i++)
        json_decref(((struct judged_identity *)jp_intern_entry(&self.identities, i))->fields);
    jp_intern_free(&self.identities);
    jp_intern_free(&self.prefixes);
    return finish_reading(self.connection, result, error);
}

/* In `pending`, each of these is followed by its totals and its stacks. */
struct pending_content {
    int64_t level;
    int64_t start_millis;
    int64_t content;
    size_t totals_size;
    size_t stacks_size;
};

static void write_pending(struct connection *writer, struct jp_buffer *pending)
{
    connection_check_memory(writer, !pending->failed);
    for (size_t at = 0; at < pending->size && writer->result == 0;) {
        struct pending_content head;
        memcpy(&head, pending->data + at, sizeof(head));
        const struct jp_buffer totals = {.data = pending->data + at + sizeof(head),
                                         .size = head.totals_size};
        const struct jp_buffer stacks = {.data = totals.data + totals.size,
                                         .size = head.stacks_size};
        at += sizeof(head) + totals.size + stacks.size;
        connection_run(writer,
                       "INSERT INTO contents (level, start_millis, content, bytes, totals)"
                       " VALUES (?1, ?2, ?3, ?4, ?5)",
                       "iiiib", head.level, head.start_millis, head.content,
                       (int64_t)(totals.size + stacks.size + ROW_BYTES), &totals);
        const int64_t id = sqlite3_last_insert_rowid(writer->db);
        if (stacks.size > 0)
            connection_run(writer, "INSERT INTO rollup_stacks VALUES (?1, ?2)", "ib", id, &stacks);
        connection_run(writer, "INSERT INTO loose_contents VALUES (?1, ?2)", "ii", id,
                       jp_epoch_millis() + UNPUBLISHED_MILLIS);
    }
    jp_buffer_free(pending);
}

/* Starts a transaction of the writer, with the pending contents in it. */
static struct connection *begin(struct rollup_writes *writes)
{
    struct connection *writer = database_lock_to_grow(writes->database);
    connection_execute(writer, "BEGIN IMMEDIATE");
    write_pending(writer, &writes->pending);
    return writer;
}

static int commit(struct rollup_writes *writes, struct jp_error *error)
{
    connection_claim_space(&writes->database->writer);
    connection_execute(&writes->database->writer, "COMMIT");
    return database_unlock(writes->database, error);
}

static int flush(struct rollup_writes *writes, struct jp_error *error)
{
    begin(writes);
    return commit(writes, error);
}

static int put(struct source *source, const struct rollup *rollup,
               const struct rollup_content *content, struct jp_error *error)
{
    struct rollup_writes *writes = reader_writes(source);
    const struct pending_content head = {rollup->level, rollup->start_millis,
                                         (int64_t)rollup->content, content->totals.size,
                                         content->stacks.size};
    jp_buffer_append(&writes->pending, &head, sizeof(head));
    jp_buffer_append(&writes->pending, content->totals.data, content->totals.size);
    jp_buffer_append(&writes->pending, content->stacks.data, content->stacks.size);
    const bool is_full = writes->pending.size >= PENDING_BYTES || writes->pending.failed;
    return is_full ? flush(writes, error) : 0;
}

static void copy_column(sqlite3_stmt *row, int column, struct jp_buffer *out)
{
    const struct jp_span blob = connection_blob(row, column);
    out->size = 0;
    jp_buffer_append(out, blob.data, blob.size);
}

/* Copies the content, so that no transaction is open while it is visited. False if it is gone. */
static bool fetch_content(struct connection *connection, const struct rollup *rollup,
                          bool with_stacks, struct jp_buffer *totals, struct jp_buffer *stacks)
{
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection,
        "SELECT totals, CASE WHEN ?4 THEN (SELECT stacks FROM rollup_stacks WHERE id = c.id) END"
        " FROM contents c WHERE level = ?1 AND start_millis = ?2 AND content = ?3",
        "iiii", (int64_t)rollup->level, rollup->start_millis, (int64_t)rollup->content,
        (int64_t)with_stacks);
    if (!connection_step(connection, row))
        return false;
    copy_column(row, 0, totals);
    copy_column(row, 1, stacks);
    return connection_check_memory(connection, !totals->failed && !stacks->failed);
}

static int read_contents(struct source *source, const struct rollup *rollups, size_t count,
                         bool with_stacks, content_visitor visit, void *context,
                         struct jp_error *error)
{
    struct connection *connection = reader_connection(source);
    struct rollup_writes *writes = reader_writes(source);
    JP_AUTO_BUFFER struct jp_buffer totals = {0};
    JP_AUTO_BUFFER struct jp_buffer stacks = {0};
    int result = 0;
    for (size_t i = 0; i < count && result == 0 && reader_may_continue(source); i++) {
        bool found = fetch_content(connection, &rollups[i], with_stacks, &totals, &stacks);
        if (!found && writes->pending.size > 0) {
            result = flush(writes, error);
            found = result == 0 &&
                    fetch_content(connection, &rollups[i], with_stacks, &totals, &stacks);
        }
        const struct rollup_content content = {{totals.data, totals.size},
                                               {stacks.data, stacks.size}};
        if (found)
            result = visit(context, i, &content);
    }
    return result != 0 ? result : connection_finish(connection, error);
}

void rollups_remove(struct connection *writer, int64_t level, int64_t start_millis,
                    int64_t due_millis)
{
    connection_run(writer,
                   "REPLACE INTO loose_contents SELECT id, min(?3, ifnull(due_millis, ?3))"
                   " FROM contents LEFT JOIN loose_contents USING (id)"
                   " WHERE level = ?1 AND start_millis = ?2",
                   "iii", level, start_millis, due_millis);
    connection_run(writer, "DELETE FROM rollups WHERE level = ?1 AND start_millis = ?2", "ii",
                   level, start_millis);
}

/* The identity of the rollup before, which the next one often shares. */
struct stored_identity {
    const json_t *fields;
    int64_t id;
    int64_t place;
};

static void store_identity(struct connection *writer, const json_t *fields, int64_t age_millis,
                           struct stored_identity *out)
{
    if (out->fields == fields)
        return;
    JP_AUTO_FREE char *text = json_dumps(fields, JSON_COMPACT | JSON_SORT_KEYS);
    connection_check_memory(writer, text != NULL);
    const int64_t app_hash = hash_field(fields, "appId");
    out->fields = fields;
    out->place = find_place(fields);
    out->id = connection_run(
        writer, "SELECT id FROM identities WHERE app_hash = ?1 AND place = ?2 AND fields = ?3",
        "iit", app_hash, out->place, text);
    if (out->id != 0) {
        connection_run(writer,
                       "UPDATE identities SET age_millis = ?2 WHERE id = ?1 AND age_millis < ?2",
                       "ii", out->id, age_millis);
        return;
    }
    connection_run(writer,
                   "INSERT INTO identities (place, app_hash, process_hash, age_millis, fields)"
                   " VALUES (?1, ?2, ?3, ?4, ?5)",
                   "iiiit", out->place, app_hash, hash_field(fields, "process"), age_millis, text);
    out->id = sqlite3_last_insert_rowid(writer->db);
}

/* Returns the bytes that the rollup takes. */
static int64_t insert_rollup(struct connection *writer, const struct rollup *rollup,
                             const struct stored_identity *identity)
{
    const int64_t start = rollup->start_millis;
    connection_run(writer,
                   "INSERT INTO rollups VALUES"
                   " (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)",
                   "iiiiittiiiiiii", (int64_t)rollup->level, start, (int64_t)rollup->widest,
                   identity->place, (int64_t)rollup->content, rollup->type, rollup->kind,
                   (int64_t)rollup->narrowest, identity->id, rollup->first_millis - start,
                   rollup->last_millis - start, rollup->records, (int64_t)rollup->digest,
                   (int64_t)rollup->is_sealed);
    AUTO_RESET sqlite3_stmt *row = connection_query(
        writer,
        "SELECT id, bytes FROM contents WHERE level = ?1 AND start_millis = ?2 AND content = ?3",
        "iii", (int64_t)rollup->level, start, (int64_t)rollup->content);
    if (!connection_step(writer, row)) {
        connection_fail(writer, -ENOENT, "a rollup's content was removed before it was published");
        return 0;
    }
    connection_run(writer, "DELETE FROM loose_contents WHERE id = ?1", "i",
                   (int64_t)sqlite3_column_int64(row, 0));
    return sqlite3_column_int64(row, 1);
}

static void publish_slot(struct connection *writer, const struct slot *slot,
                         const struct rollup *rollups, size_t count)
{
    const int64_t level = slot->level;
    if (connection_run(writer, "SELECT changes FROM slots WHERE start_millis = ?1 AND level = ?2",
                       "ii", slot->start_millis, level) > slot->changes)
        return;
    rollups_remove(writer, level, slot->start_millis, jp_epoch_millis() + REPLACED_MILLIS);
    struct stored_identity identity = {0};
    int64_t bytes = 0;
    bool has_sealed = false;
    for (size_t i = 0; i < count && writer->result == 0; i++) {
        store_identity(writer, rollups[i].fields, slot->oldest_millis, &identity);
        bytes += insert_rollup(writer, &rollups[i], &identity);
        has_sealed |= rollups[i].is_sealed;
    }
    connection_run(writer, "INSERT OR REPLACE INTO slots VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
                   "iiiiiii", slot->start_millis, level, slot->changes, slot->oldest_millis,
                   (int64_t)slot->generation, (int64_t)has_sealed, bytes);
}

static int publish(struct source *source, const struct slot *slots, size_t slot_count,
                   const struct rollup *rollups, size_t rollup_count, struct jp_error *error)
{
    struct rollup_writes *writes = reader_writes(source);
    int result = 0;
    for (size_t i = 0, end = 0; i < slot_count && result == 0;) {
        struct connection *writer = begin(writes);
        const int64_t deadline = jp_monotonic_nanos() + PUBLISH_NANOS;
        do {
            const size_t first = end;
            while (end < rollup_count && rollups[end].level == slots[i].level &&
                   rollups[end].start_millis == slots[i].start_millis)
                end++;
            publish_slot(writer, &slots[i], end > first ? &rollups[first] : NULL, end - first);
        } while (++i < slot_count && jp_monotonic_nanos() < deadline);
        result = commit(writes, error);
    }
    return result;
}

const struct rollup_store sqlite_rollups = {
    .survey = survey,
    .list = list,
    .read = read_contents,
    .list_raw = reader_list_raw,
    .read_raw = reader_read_raw,
    .put = put,
    .publish = publish,
};
