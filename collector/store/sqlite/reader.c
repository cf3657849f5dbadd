/*
 * A scan lists the ids of one period's records, and then fetches each. Unless the source is frozen,
 * each fetch is a transaction of its own: one that stayed open while a visitor waits on a slow
 * client would keep the write-ahead log from being reset, and it would grow without bound.
 */
#include "reader.h"

#include "connection.h"
#include "dictionaries.h"
#include "processes.h"
#include "schema.h"
#include "select/durations.h"
#include "select/process.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <errno.h>

#define CACHED_DICTIONARIES 512

struct reader_entry {
    int64_t start_millis;
    int64_t seq;
    int64_t id;
};

struct reader {
    struct source source;
    struct connection connection;
    struct rollup_writes writes;
    const atomic_bool *cancelled;
    struct jp_buffer line;
    struct unpacker *unpacker;
    bool omits_stacks;                 /* The scan that is under way visits outlines. */
    const struct selection *selection; /* Of the scan that is under way. */
    json_t *summaries;                 /* For that scan: process_late_facts() by processUuid. */
    struct {
        int64_t series;
        struct jp_buffer text;
    } dictionaries[CACHED_DICTIONARIES];
};

bool reader_may_continue(struct source *source)
{
    struct reader *reader = (struct reader *)source;
    if (*reader->cancelled)
        connection_fail(&reader->connection, -ECANCELED, "the collector is stopping");
    return reader->connection.result == 0;
}

static int scan_processes(struct source *source, const struct selection *selection,
                          process_visitor visit, void *context, struct jp_error *error)
{
    struct reader *reader = (struct reader *)source;
    const int result = reader_may_continue(&reader->source)
                           ? processes_scan(&reader->connection, selection, visit, context)
                           : 0;
    const int failure = connection_finish(&reader->connection, error);
    return failure != 0 ? failure : result;
}

static int read_summaries(struct source *source, const json_t *uuids, summary_visitor visit,
                          void *context, struct jp_error *error)
{
    struct reader *reader = (struct reader *)source;
    int result = 0;
    for (size_t i = 0;
         i < json_array_size(uuids) && result == 0 && reader_may_continue(&reader->source); i++) {
        json_auto_t *summary = processes_read_summary(&reader->connection,
                                                      json_string_value(json_array_get(uuids, i)));
        result = summary ? visit(context, summary) : 0;
    }
    return result != 0 ? result : connection_finish(&reader->connection, error);
}

/* The summary for these fields, or NULL if the selection needs none. */
static const json_t *find_summary(struct reader *reader, const json_t *fields)
{
    const char *uuid = jp_field_text(fields, "processUuid");
    if (!uuid || !selection_needs_more(reader->selection, fields, NULL))
        return NULL;
    if (!json_object_get(reader->summaries, uuid)) {
        struct connection *connection = &reader->connection;
        json_auto_t *summary = processes_read_head(connection, uuid, &(int64_t){0});
        if (json_object_set_new(reader->summaries, uuid, process_late_facts(summary)) != 0)
            connection_fail(connection, -ENOMEM, "out of memory");
    }
    return json_object_get(reader->summaries, uuid);
}

json_t *reader_judge(struct source *source, const unsigned char *identity)
{
    struct reader *reader = (struct reader *)source;
    json_auto_t *fields = json_loads((const char *)identity, 0, NULL);
    const int result =
        fields ? selection_judge(reader->selection, fields, find_summary(reader, fields)) : -EIO;
    if (result < 0)
        connection_fail(&reader->connection, result,
                        result == -EIO ? "cannot read a stored identity" : "out of memory");
    return result > 0 ? json_incref(fields) : NULL;
}

/* Takes a row of query_series(). */
static bool is_selected(struct reader *reader, sqlite3_stmt *series)
{
    const char *kind = (const char *)sqlite3_column_text(series, 2);
    if (kind && !selection_has_kind(reader->selection, kind))
        return false;
    if (!selection_filters_processes(reader->selection))
        return true;
    /* This spares parsing the identity, and reading the summary of one that is pending. */
    if (!selection_may_have_process(reader->selection,
                                    (const char *)sqlite3_column_text(series, 3)))
        return false;
    json_auto_t *fields = reader_judge(&reader->source, sqlite3_column_text(series, 1));
    return fields != NULL;
}

static void list_series(struct connection *connection, const struct selection *selection,
                        int64_t series, struct jp_buffer *entries)
{
    AUTO_RESET sqlite3_stmt *row =
        connection_query(connection,
                         "SELECT start_millis, seq, id FROM records"
                         " WHERE series = ?1 AND start_millis >= ?2 AND start_millis < ?3",
                         "iii", series, selection->from_millis, selection->to_millis);
    while (connection_step(connection, row)) {
        const struct reader_entry entry = {sqlite3_column_int64(row, 0),
                                           sqlite3_column_int64(row, 1),
                                           sqlite3_column_int64(row, 2)};
        jp_buffer_append(entries, &entry, sizeof(entry));
    }
    connection_check_memory(connection, !entries->failed);
}

/* The period's series of the selected type and kind, as `id`, `identity`, `kind` and `uuid`. */
static sqlite3_stmt *query_series(struct reader *reader, int64_t period)
{
    return connection_query(
        &reader->connection,
        "SELECT s.id, identity, kind, uuid"
        " FROM series s CROSS JOIN processes p ON p.id = s.process WHERE period = ?1"
        " AND (?2 IS NULL OR type = ?2) AND (?3 IS NULL OR kind IN (?3, '" JP_CALLS_PREFIX
        "' || ?3))",
        "itt", period, reader->selection->type, reader->selection->kind);
}

static int compare_entries(const void *first, const void *second)
{
    const struct reader_entry *a = first;
    const struct reader_entry *b = second;
    if (a->start_millis != b->start_millis)
        return JP_COMPARE(a->start_millis, b->start_millis);
    return a->seq != b->seq ? JP_COMPARE(a->seq, b->seq) : JP_COMPARE(a->id, b->id);
}

static void list_period(struct reader *reader, int64_t period, struct jp_buffer *entries)
{
    struct connection *connection = &reader->connection;
    AUTO_RESET sqlite3_stmt *row = query_series(reader, period);
    while (reader_may_continue(&reader->source) && connection_step(connection, row)) {
        if (is_selected(reader, row))
            list_series(connection, reader->selection, sqlite3_column_int64(row, 0), entries);
    }
    JP_SORT(*entries, struct reader_entry, compare_entries);
}

static const struct jp_buffer *find_dictionary(struct reader *reader, int64_t series)
{
    struct connection *connection = &reader->connection;
    const size_t slot = (size_t)series % CACHED_DICTIONARIES;
    struct jp_buffer *text = &reader->dictionaries[slot].text;
    if (reader->dictionaries[slot].series != series) {
        AUTO_RESET sqlite3_stmt *row = connection_query(
            connection, "SELECT " SERIES_DICTIONARY " FROM series WHERE id = ?1", "i", series);
        const bool found =
            connection_step(connection, row) && connection_unpack(connection, NULL, row, 0, text);
        reader->dictionaries[slot].series = found ? series : 0;
    }
    return text;
}

/* False after a failure, and for a record that was removed since it was listed. */
static bool fetch_record(struct reader *reader, int64_t id, struct jp_record *out)
{
    struct connection *connection = &reader->connection;
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection,
        reader->omits_stacks
            ? "SELECT series, body, dictionary FROM records WHERE id = ?1"
            : "SELECT series, body, dictionary, parts, stacks FROM records WHERE id = ?1",
        "i", id);
    if (!connection_step(connection, row) ||
        !connection_unpack(connection, find_dictionary(reader, sqlite3_column_int64(row, 0)), row,
                           1, &reader->line))
        return false;
    const struct jp_span body = {reader->line.data, reader->line.size};
    const int64_t dictionary = sqlite3_column_int64(row, 2);
    struct jp_error cause;
    int result;
    if (dictionary == 0) {
        result = jp_record_parse_stored(body.data, body.size, out, &cause);
    } else if (reader->omits_stacks) {
        result = unpack_profile(body, (struct jp_span){0}, NULL, out, &cause);
    } else {
        struct call_dictionary *calls = dictionaries_load(connection, reader->unpacker, dictionary,
                                                          sqlite3_column_int64(row, 3));
        if (!calls)
            return false;
        result = unpack_profile(body, connection_blob(row, 4), calls, out, &cause);
    }
    if (result != 0)
        connection->result =
            jp_fail(&connection->error, -EIO, "cannot read a stored record: %s", cause.text);
    return result == 0;
}

static int visit_record(struct reader *reader, int64_t id, record_visitor visit, void *context)
{
    struct jp_record record;
    if (!fetch_record(reader, id, &record))
        return 0;
    const int result = selection_visit(reader->selection, &record,
                                       find_summary(reader, record.json), visit, context);
    jp_record_free(&record);
    return result;
}

/* Returns the visitor's result. The store's own failures stick to the connection. */
static int scan_period(struct reader *reader, int64_t period, record_visitor visit, void *context)
{
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    list_period(reader, period, &list);
    const struct reader_entry *entries = (void *)list.data;
    int result = 0;
    for (size_t i = 0;
         i < list.size / sizeof(*entries) && result == 0 && reader_may_continue(&reader->source);
         i++)
        result = visit_record(reader, entries[i].id, visit, context);
    return result;
}

/* Returns the period before the selection's first. */
static int64_t start_scan(struct reader *reader, const struct selection *selection)
{
    reader_select(&reader->source, selection);
    return selection->from_millis / SCHEMA_PERIOD_MILLIS - 1;
}

/* Moves `period` to the selection's next one that has records. */
static bool advance(struct reader *reader, int64_t *period)
{
    struct connection *connection = &reader->connection;
    const int64_t last = reader->selection->to_millis / SCHEMA_PERIOD_MILLIS;
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection,
        "SELECT period FROM series WHERE period > ?1 AND period <= ?2 ORDER BY period LIMIT 1",
        "ii", *period, last);
    if (!connection_step(connection, row))
        return false;
    *period = sqlite3_column_int64(row, 0);
    return true;
}

static int scan_records(struct source *source, const struct selection *selection,
                        record_visitor visit, void *context, struct jp_error *error)
{
    struct reader *reader = (struct reader *)source;
    for (int64_t period = start_scan(reader, selection); advance(reader, &period);) {
        const int result = scan_period(reader, period, visit, context);
        if (result != 0)
            return result;
    }
    return connection_finish(&reader->connection, error);
}

static int scan_outlines(struct source *source, const struct selection *selection,
                         record_visitor visit, void *context, struct jp_error *error)
{
    struct reader *reader = (struct reader *)source;
    reader->omits_stacks = true;
    const int result = scan_records(source, selection, visit, context, error);
    reader->omits_stacks = false;
    return result;
}

/* Reads one record of each kind that is not yet in `kinds`. */
static int list_kinds_of_period(struct reader *reader, int64_t period, json_t *kinds)
{
    struct connection *connection = &reader->connection;
    AUTO_RESET sqlite3_stmt *row = query_series(reader, period);
    int result = query_limits_check_time(reader->selection->limits);
    while (result == 0 && reader_may_continue(&reader->source) &&
           connection_step(connection, row)) {
        const char *kind = (const char *)sqlite3_column_text(row, 2);
        if (json_object_get(kinds, kind_without_prefix(kind)) || !is_selected(reader, row))
            continue;
        JP_AUTO_BUFFER struct jp_buffer list = {0};
        list_series(connection, reader->selection, sqlite3_column_int64(row, 0), &list);
        const struct reader_entry *first = (void *)list.data;
        if (list.size > 0)
            result = visit_record(reader, first->id, source_note_kind, kinds);
    }
    return result;
}

static int list_kinds(struct source *source, const struct selection *selection, json_t *kinds,
                      struct jp_error *error)
{
    struct reader *reader = (struct reader *)source;
    struct selection profiles = *selection;
    profiles.type = "Profile";
    int result = 0;
    reader->omits_stacks = true;
    for (int64_t period = start_scan(reader, &profiles); result == 0 && advance(reader, &period);)
        result = list_kinds_of_period(reader, period, kinds);
    reader->omits_stacks = false;
    reader->selection = NULL;
    return result == 0 ? connection_finish(&reader->connection, error) : result;
}

/* Visits the records that start in [from, to), which lies within one period. */
static int list_raw_range(struct reader *reader, int64_t from, int64_t to, json_t *identities,
                          raw_entry_visitor visit, void *context)
{
    struct connection *connection = &reader->connection;
    AUTO_RESET sqlite3_stmt *row =
        connection_query(connection,
                         "SELECT s.identity, s.type, s.kind, r.start_millis, r.seq, r.id"
                         " FROM series s CROSS JOIN records r ON r.series = s.id"
                         " WHERE s.period = ?1 AND r.start_millis >= ?2 AND r.start_millis < ?3",
                         "iii", from / SCHEMA_PERIOD_MILLIS, from, to);
    int result = 0;
    while (result == 0 && reader_may_continue(&reader->source) &&
           connection_step(connection, row)) {
        const unsigned char *identity = sqlite3_column_text(row, 0);
        const char *key = (const char *)identity;
        if (!json_object_get(identities, key) &&
            json_object_set_new(identities, key, reader_judge(&reader->source, identity)) != 0) {
            connection_fail(connection, -ENOMEM, "out of memory");
            break;
        }
        const struct raw_entry entry = {
            .fields = json_object_get(identities, key),
            .type = (const char *)sqlite3_column_text(row, 1),
            .kind = (const char *)sqlite3_column_text(row, 2),
            .start_millis = sqlite3_column_int64(row, 3),
            .seq = sqlite3_column_int64(row, 4),
            .id = sqlite3_column_int64(row, 5),
        };
        result = visit(context, &entry);
    }
    return result;
}

static void select_everything(struct reader *reader)
{
    static struct query_limits none;
    static const struct selection everything = {
        .from_millis = INT64_MIN, .to_millis = INT64_MAX, .limits = &none};
    reader_select(&reader->source, &everything);
}

int reader_list_raw(struct source *source, const int64_t *minutes, size_t count,
                    raw_entry_visitor visit, void *context, struct jp_error *error)
{
    struct reader *reader = (struct reader *)source;
    json_auto_t *identities = json_object();
    select_everything(reader);
    int result = 0;
    for (size_t i = 0; i < count && result == 0;) {
        const int64_t from = minutes[i];
        int64_t to = from + ROLLUP_MINUTE_MILLIS;
        for (i++; i < count && minutes[i] == to && to % SCHEMA_PERIOD_MILLIS != 0; i++)
            to += ROLLUP_MINUTE_MILLIS;
        result = list_raw_range(reader, from, to, identities, visit, context);
    }
    return result != 0 ? result : connection_finish(&reader->connection, error);
}

struct raw_reading {
    raw_visitor visit;
    void *context;
    size_t index;
};

static int visit_raw(void *context, const struct jp_record *record)
{
    const struct raw_reading *reading = context;
    return reading->visit(reading->context, reading->index, record);
}

int reader_read_raw(struct source *source, const struct raw_entry *entries, size_t count,
                    raw_visitor visit, void *context, struct jp_error *error)
{
    struct reader *reader = (struct reader *)source;
    struct raw_reading reading = {.visit = visit, .context = context};
    select_everything(reader);
    int result = 0;
    for (; reading.index < count && result == 0 && reader_may_continue(&reader->source);
         reading.index++)
        result = visit_record(reader, entries[reading.index].id, visit_raw, &reading);
    return result != 0 ? result : connection_finish(&reader->connection, error);
}

void reader_select(struct source *source, const struct selection *selection)
{
    struct reader *reader = (struct reader *)source;
    reader->selection = selection;
    json_object_clear(reader->summaries);
}

struct connection *reader_connection(struct source *source)
{
    return &((struct reader *)source)->connection;
}

struct rollup_writes *reader_writes(struct source *source)
{
    return &((struct reader *)source)->writes;
}

/* A failure shows in the next read. It also ends the transaction, so there may be none to end. */
static void freeze(struct source *source, bool frozen)
{
    struct connection *connection = &((struct reader *)source)->connection;
    if (frozen || !sqlite3_get_autocommit(connection->db))
        connection_execute(connection, frozen ? "BEGIN" : "COMMIT");
}

int reader_open(struct database *database, const atomic_bool *cancelled, struct source **out,
                struct jp_error *error)
{
    struct reader *reader = calloc(1, sizeof(*reader));
    if (!reader)
        return jp_fail(error, -ENOMEM, "out of memory");
    reader->source = (struct source){
        .processes = scan_processes,
        .summaries = read_summaries,
        .records = scan_records,
        .outlines = scan_outlines,
        .kinds = list_kinds,
        .freeze = freeze,
    };
    reader->writes.database = database;
    reader->cancelled = cancelled;
    reader->summaries = json_object();
    connection_open(&reader->connection, database->path);
    reader->unpacker = unpacker_create();
    connection_check_memory(&reader->connection, reader->unpacker != NULL);
    connection_execute(&reader->connection, "PRAGMA query_only = ON");
    const int result = connection_finish(&reader->connection, error);
    if (result != 0) {
        reader_close(&reader->source);
        return result;
    }
    *out = &reader->source;
    return 0;
}

void reader_close(struct source *source)
{
    struct reader *reader = (struct reader *)source;
    for (size_t i = 0; i < CACHED_DICTIONARIES; i++)
        jp_buffer_free(&reader->dictionaries[i].text);
    jp_buffer_free(&reader->line);
    jp_buffer_free(&reader->writes.pending);
    unpacker_free(reader->unpacker);
    json_decref(reader->summaries);
    connection_close(&reader->connection);
    free(reader);
}
