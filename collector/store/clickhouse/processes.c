#include "processes.h"

#include "select/process.h"
#include "select/selection.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define SUMMARIES_AT_ONCE 256

/* The column `state`, in ascending order, so that max() merges it too. */
enum state {
    AS_WRITTEN,
    AWAITED, /* Version 1 wrote some of its landmarks, which the row lacks. */
    CONVERTED,
};
#define INDEX_AWAITED "1"

#define PROCESS_INDEX_COLUMNS                                                                    \
    "process, state, age_millis, first_millis, last_millis, first_arrival_millis,"               \
    " last_arrival_millis, service, host, app_id, role, executor, pod, container, labels, info," \
    " status, usage"

static void put_part(struct jp_buffer *out, const struct process_row *row, int part, uint64_t rank,
                     struct jp_buffer *scratch)
{
    scratch->size = 0;
    jp_buffer_append(scratch, &(uint64_t){htobe64(rank)}, sizeof(rank));
    process_row_encode(row, part, scratch);
    /* A text that a record lacks stays, but a later ProcessInfo replaces all of the last one. */
    const bool is_given = part < PROCESS_PART_INFO ? scratch->size > sizeof(rank) : rank > 0;
    out->failed |= scratch->failed;
    wire_put_bytes(out, scratch->failed ? "" : scratch->data,
                   is_given && !scratch->failed ? scratch->size : 0);
}

/* `seq` orders the records of one window, which share their time. */
static void put_row(struct jp_buffer *out, const json_t *summary, uint8_t state, int64_t age_millis,
                    bool is_settled, int64_t seq)
{
    JP_AUTO_BUFFER struct jp_buffer texts = {0};
    JP_AUTO_BUFFER struct jp_buffer scratch = {0};
    struct process_row row;
    if (process_row_of(summary, &texts, &row) != 0) {
        out->failed = true;
        return;
    }
    wire_put_text(out, row.texts[PROCESS_UUID]);
    wire_put_byte(out, state);
    wire_put_number(out, (uint64_t)age_millis);
    wire_put_number(out, (uint64_t)row.first_millis);
    wire_put_number(out, (uint64_t)row.last_millis);
    wire_put_number(out,
                    row.first_arrival_millis > 0 ? (uint64_t)row.first_arrival_millis : INT64_MAX);
    wire_put_number(out, (uint64_t)row.last_arrival_millis);
    /* As in process_summary_add(), a record whose identity is pending outranks no other. */
    const uint64_t by_time =
        (uint64_t)is_settled << 63 | (uint64_t)row.last_millis << 15 | ((uint64_t)seq & 0x7FFF);
    for (int part = PROCESS_SERVICE; part < PROCESS_PART_INFO; part++)
        put_part(out, &row, part, by_time, &scratch);
    for (int i = 0; i < SUMMARY_RECORDS; i++) {
        const json_t *record = json_object_get(summary, summary_records[i]);
        put_part(out, &row, PROCESS_PART_INFO + i,
                 record ? (uint64_t)jp_field_integer(record, "seq") + 1 : 0, &scratch);
    }
}

void process_index_put(struct jp_buffer *out, const struct jp_record *record, int64_t age_millis,
                       int64_t arrival_millis)
{
    json_auto_t *summary = json_object();
    if (process_summary_add(summary, record) != 0 ||
        process_summary_note_arrival(summary, arrival_millis) != 0)
        out->failed = true;
    else
        put_row(out, summary, AS_WRITTEN, age_millis, !identity_is_pending(record->json),
                record->seq);
}

int process_index_insert(struct clickhouse *client, const struct jp_buffer *rows,
                         struct jp_error *error)
{
    return wire_insert(client,
                       "INSERT INTO process_index (" PROCESS_INDEX_COLUMNS ") FORMAT RowBinary",
                       rows, error);
}

#define FROM_UNINDEXED " FROM processes WHERE process NOT IN (SELECT process FROM process_index)"

static int note_any(void *found, struct wire_row *row, struct jp_error *error)
{
    *(bool *)found = wire_number(row) > 0;
    return 0;
}

int process_index_prepare(struct clickhouse *client, struct jp_error *error)
{
    /* It asks first, so that a store that takes no writes can still be read. */
    bool found = false;
    const struct clickhouse_statement count = {.sql = "SELECT count()" FROM_UNINDEXED
                                                      " FORMAT RowBinary"};
    const int result = wire_select(client, &count, note_any, &found, error);
    const struct clickhouse_statement mark = {
        .sql = "INSERT INTO process_index (process, state, age_millis, first_millis, "
               "first_arrival_millis)"
               " SELECT process, " INDEX_AWAITED ", max(age_millis), 9223372036854775807,"
               " 9223372036854775807" FROM_UNINDEXED " GROUP BY process"};
    return result == 0 && found ? clickhouse_run(client, &mark, error) : result;
}

/* Appends the condition that a column has one of the keys of `values`. */
static void put_among(struct select *select, const char *column, json_t *values)
{
    select_put(select, column);
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at)) {
        select_put(select, at == json_object_iter(values) ? " IN (" : ", ");
        select_put_text(select, json_object_iter_key(at));
    }
    select_put(select, ")");
}

/* Visits the whole summaries of the keys of `uuids`. */
static int read_summaries(const struct clickhouse_reader *reader, json_t *uuids,
                          summary_visitor visit, void *context, struct jp_error *error)
{
    json_auto_t *some = json_array();
    int result = 0;
    for (void *at = json_object_iter(uuids); at && result == 0;) {
        if (json_array_append_new(some, json_string_nocheck(json_object_iter_key(at))) != 0)
            return fail_for_memory(error);
        at = json_object_iter_next(uuids, at);
        if (!at || json_array_size(some) == SUMMARIES_AT_ONCE) {
            result = reader->source.summaries((struct source *)&reader->source, some, visit,
                                              context, error);
            json_array_clear(some);
        }
    }
    return result;
}

static int note_awaited(void *uuids, struct wire_row *row, struct jp_error *error)
{
    const struct wire_text uuid = wire_text(row);
    if (!row->cut && json_object_setn_nocheck(uuids, uuid.data, uuid.size, json_true()) != 0)
        return fail_for_memory(error);
    return 0;
}

static int put_converted(void *rows, json_t *summary)
{
    put_row(rows, summary, CONVERTED, 0, identity_is_known(summary), 0);
    return 0;
}

int process_index_convert(const struct clickhouse_reader *reader, struct jp_error *error)
{
    json_auto_t *uuids = json_object();
    AUTO_SELECT struct select select = {.reader = reader};
    jp_buffer_printf(&select.sql,
                     "SELECT process FROM process_index FINAL WHERE state = " INDEX_AWAITED
                     " AND age_millis >= %" PRId64 " ORDER BY process LIMIT %d",
                     reader->oldest_millis, SUMMARIES_AT_ONCE);
    JP_AUTO_BUFFER struct jp_buffer rows = {0};
    int result = select_run(&select, note_awaited, uuids, error);
    if (result == 0)
        result = read_summaries(reader, uuids, put_converted, &rows, error);
    if (result == 0)
        result = process_index_insert(reader->client, &rows, error);
    return result == 0 ? rows.size > 0 : result;
}

struct scan {
    const struct selection *selection;
    process_visitor visit;
    void *context;
    json_t *awaited; /* By UUID, an object with the arrivals of each. */
    struct jp_buffer uuid;
};

static int note_arrivals(json_t *summary, int64_t first_millis, int64_t last_millis)
{
    const bool failed =
        last_millis > 0 && (process_summary_note_arrival(summary, first_millis) != 0 ||
                            process_summary_note_arrival(summary, last_millis) != 0);
    return failed ? -ENOMEM : 0;
}

static int visit_row(void *context, struct wire_row *stored, struct jp_error *error)
{
    struct scan *scan = context;
    struct process_row row;
    process_row_init(&row);
    const struct wire_text uuid = wire_text(stored);
    const bool is_awaited = wire_number(stored) != 0;
    row.first_millis = (int64_t)wire_number(stored);
    row.last_millis = (int64_t)wire_number(stored);
    row.first_arrival_millis = (int64_t)wire_number(stored);
    row.last_arrival_millis = (int64_t)wire_number(stored);
    const struct wire_text parts = wire_text(stored);
    if (stored->cut)
        return 0;
    scan->uuid.size = 0;
    jp_buffer_append(&scan->uuid, uuid.data, uuid.size);
    if (scan->uuid.failed)
        return fail_for_memory(error);
    if (is_awaited) {
        json_t *arrivals = json_object();
        return json_object_set_new_nocheck(scan->awaited, scan->uuid.data, arrivals) == 0
                   ? note_arrivals(arrivals, row.first_arrival_millis, row.last_arrival_millis)
                   : -ENOMEM;
    }
    row.texts[PROCESS_UUID] = scan->uuid.data;
    if (!process_row_decode(&row, parts.data, parts.size))
        return jp_fail(error, -EIO, "the index of processes is damaged");
    return selection_visit_process(scan->selection, &row, scan->visit, scan->context);
}

static int visit_awaited(void *context, json_t *summary)
{
    const struct scan *scan = context;
    if (json_object_update(
            summary, json_object_get(scan->awaited, jp_field_text(summary, "processUuid"))) != 0)
        return -ENOMEM;
    return selection_visit_summary(scan->selection, summary, scan->visit, scan->context);
}

/*
 * A merged row passes these tests only if one of the rows that it is merged from does. So they can
 * run before the merge, on a few narrow columns.
 */
static void put_narrowing(struct select *select, int text, json_t *values)
{
    const int64_t from = select->selection->from_millis;
    if (text == PROCESS_UUID) {
        put_among(select, " AND process", values);
        return;
    }
    if (text == PROCESS_TEXTS && from <= 0)
        return;
    select_put(select,
               " AND process IN (SELECT process FROM process_index WHERE state = " INDEX_AWAITED
               " OR");
    /* The value lies between its rank and tag, and its NUL. */
    if (text == PROCESS_SERVICE)
        put_among(select, " substring(service, 10, -1)", values);
    else if (text == PROCESS_APP_ID)
        put_among(select, " substring(app_id, 10, -1)", values);
    else
        jp_buffer_printf(&select->sql, " last_millis >= %" PRId64, from);
    select_put(select, ")");
}

int process_index_scan(struct source *source, const struct selection *selection,
                       process_visitor visit, void *context, struct jp_error *error)
{
    const struct clickhouse_reader *reader = (struct clickhouse_reader *)source;
    json_auto_t *values = json_object();
    json_auto_t *awaited = json_object();
    const int text = selection_narrow(selection, values);
    if (text < 0)
        return fail_for_memory(error);
    AUTO_SELECT struct select select = {.reader = reader, .selection = selection};
    /* The first 8 bytes of each part are its rank. */
    jp_buffer_printf(
        &select.sql,
        "SELECT process, toUInt64(state = " INDEX_AWAITED "), first_millis,"
        " last_millis, first_arrival_millis, last_arrival_millis,"
        " concat(substring(service, 9), substring(host, 9), substring(app_id, 9),"
        " substring(role, 9), substring(executor, 9), substring(pod, 9),"
        " substring(container, 9), substring(labels, 9), substring(info, 9),"
        " substring(status, 9), substring(usage, 9))"
        " FROM process_index FINAL WHERE age_millis >= %" PRId64 " AND (state = " INDEX_AWAITED
        " OR last_millis >= %" PRId64 " AND first_millis < %" PRId64 ")",
        reader->oldest_millis, JP_MAX(selection->from_millis, 0), JP_MAX(selection->to_millis, 0));
    put_narrowing(&select, text, values);
    struct scan scan = {selection, visit, context, awaited, {0}};
    const int result = select_run(&select, visit_row, &scan, error);
    jp_buffer_free(&scan.uuid);
    return result == 0 ? read_summaries(reader, awaited, visit_awaited, &scan, error) : result;
}

static int visit_arrivals(void *summaries, struct wire_row *row, struct jp_error *error)
{
    const struct wire_text uuid = wire_text(row);
    const int64_t first = (int64_t)wire_number(row);
    const int64_t last = (int64_t)wire_number(row);
    if (!row->cut &&
        note_arrivals(json_object_getn(summaries, uuid.data, uuid.size), first, last) != 0)
        return fail_for_memory(error);
    return 0;
}

int process_index_add_arrivals(const struct clickhouse_reader *reader, json_t *summaries,
                               struct jp_error *error)
{
    if (json_object_size(summaries) == 0)
        return 0;
    AUTO_SELECT struct select select = {.reader = reader};
    put_among(&select,
              "SELECT process, min(first_arrival_millis), max(last_arrival_millis)"
              " FROM process_index WHERE process",
              summaries);
    select_put(&select, " GROUP BY process");
    return select_run(&select, visit_arrivals, summaries, error);
}
