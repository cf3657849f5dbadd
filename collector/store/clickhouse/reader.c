#include "reader.h"

#include "jvmpulse/model/kind.h"
#include "select/process.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <inttypes.h>
#include <string.h>

#define SELECT_SUMMARIES                                                          \
    "SELECT arraySort(text -> JSONExtractInt(text, 'seq'), groupUniqArray(body))" \
    " FROM processes FINAL"

static int parse_stored(struct wire_text text, struct jp_record *out, struct jp_error *error)
{
    struct jp_error cause;
    if (jp_record_parse_stored(text.data, text.size, out, &cause) != 0)
        return jp_fail(error, -EIO, "cannot read a stored record: %s", cause.text);
    return 0;
}

struct process_scan {
    process_visitor visit;
    void *context;
};

/* A row is a count, and that many records in the order in which they were made. */
static int visit_process(void *context, struct wire_row *row, struct jp_error *error)
{
    const struct process_scan *scan = context;
    const uint64_t count = wire_count(row);
    struct wire_row records = *row;
    for (uint64_t i = 0; i < count && !row->cut; i++)
        (void)wire_text(row);
    if (row->cut)
        return 0;
    json_auto_t *summary = json_object();
    for (uint64_t i = 0; i < count; i++) {
        struct jp_record record;
        if (parse_stored(wire_text(&records), &record, error) != 0)
            return -EIO;
        const int result = summary ? process_summary_add(summary, &record) : -ENOMEM;
        jp_record_free(&record);
        if (result != 0)
            return fail_for_memory(error);
    }
    return scan->visit(scan->context, summary);
}

/* Of the processes in `uuids`, or of all. */
static int read_processes(const struct clickhouse_reader *reader, const struct selection *selection,
                          const json_t *uuids, struct process_scan *scan, struct jp_error *error)
{
    AUTO_SELECT struct select select = {.reader = reader, .selection = selection};
    select_put(&select, SELECT_SUMMARIES);
    for (size_t i = 0; i < json_array_size(uuids); i++) {
        select_put(&select, i == 0 ? " WHERE process IN (" : ", ");
        select_put_text(&select, json_string_value(json_array_get(uuids, i)));
        select_put(&select, i + 1 == json_array_size(uuids) ? ")" : "");
    }
    jp_buffer_printf(&select.sql, " GROUP BY process HAVING max(age_millis) >= %" PRId64,
                     reader->oldest_millis);
    return select_run(&select, visit_process, scan, error);
}

static int scan_processes(struct source *source, const struct selection *selection,
                          process_visitor visit, void *context, struct jp_error *error)
{
    struct process_scan scan = {visit, context};
    return read_processes((struct clickhouse_reader *)source, selection, NULL, &scan, error);
}

static int keep_summary(void *summaries, json_t *summary)
{
    const char *uuid = jp_field_text(summary, "processUuid");
    return json_object_set(summaries, uuid, summary) == 0 ? 0 : -ENOMEM;
}

int clickhouse_read_summaries(const struct clickhouse_reader *reader, const json_t *uuids,
                              json_t *summaries, struct jp_error *error)
{
    struct process_scan scan = {keep_summary, summaries};
    const int result = read_processes(reader, NULL, uuids, &scan, error);
    return result == -ENOMEM ? fail_for_memory(error) : result;
}

static int keep_late_facts(void *context, json_t *summary)
{
    const struct scan *scan = context;
    const char *uuid = jp_field_text(summary, "processUuid");
    if (json_object_set_new(scan->summaries, uuid, process_late_facts(summary)) != 0)
        return -ENOMEM;
    return query_limits_hold(scan->selection->limits, PROCESS_LATE_FACTS_BYTES + strlen(uuid));
}

/* Reads only the landmarks that process_late_facts() draws on. */
int scan_load_summaries(struct scan *scan, struct jp_error *error)
{
    scan->summaries = json_object();
    AUTO_SELECT struct select select = scan_select(scan);
    const bool of_all = selection_uses_agent(scan->selection);
    jp_buffer_printf(&select.sql,
                     SELECT_SUMMARIES " WHERE landmark IN ('identity'%s)"
                                      " AND process IN (SELECT process FROM records WHERE %s",
                     of_all ? ", 'info'" : "", of_all ? "" : "pending AND ");
    select_put_range(&select);
    select_put(&select, ") GROUP BY process");
    struct process_scan processes = {keep_late_facts, scan};
    const int result = select_run(&select, visit_process, &processes, error);
    return result == -ENOMEM ? fail_for_memory(error) : result;
}

void scan_free(struct scan *scan)
{
    json_decref(scan->summaries);
}

struct record_scan {
    const struct scan *scan;
    record_visitor visit;
    void *context;
};

static int visit_record(void *context, struct wire_row *row, struct jp_error *error)
{
    const struct record_scan *records = context;
    const struct wire_text line = wire_text(row);
    if (row->cut)
        return 0;
    struct jp_record record;
    if (parse_stored(line, &record, error) != 0)
        return -EIO;
    const json_t *summary = json_object_get(records->scan->summaries, record.process_uuid);
    const int result = selection_visit(records->scan->selection, &record, summary, records->visit,
                                       records->context);
    jp_record_free(&record);
    return result;
}

int scan_read_records(const struct scan *scan, struct select *select, record_visitor visit,
                      void *context, struct jp_error *error)
{
    struct record_scan records = {scan, visit, context};
    return select_run(select, visit_record, &records, error);
}

struct series_scan {
    const struct scan *scan;
    series_visitor visit;
    void *context;
};

/* Undoes put_fields() of rows.c. NULL when memory runs out. */
static json_t *read_fields(struct wire_row *row)
{
    json_auto_t *fields = json_object();
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    bool failed = false;
    for (uint64_t count = wire_count(row); count > 0 && !row->cut; count--) {
        const struct wire_text name = wire_text(row);
        const struct wire_text value = wire_text(row);
        key.size = 0;
        jp_buffer_append(&key, name.data, name.size);
        failed =
            failed || key.failed ||
            filter_set_value(key.data, fields, json_stringn_nocheck(value.data, value.size)) != 0;
    }
    return failed ? NULL : json_incref(fields);
}

static int visit_series(void *context, struct wire_row *row, struct jp_error *error)
{
    const struct series_scan *listing = context;
    const struct selection *selection = listing->scan->selection;
    struct series series = {.id = wire_number(row)};
    const struct wire_text uuid = wire_text(row);
    const struct wire_text kind = wire_text(row);
    json_auto_t *fields = series.fields = read_fields(row);
    const bool is_pending = wire_number(row) != 0;
    series.encoding = (int64_t)wire_number(row);
    series.last_seq = (int64_t)wire_number(row);
    if (row->cut)
        return 0;
    json_t *others = json_pack("{ss% ss% sb}", "processUuid", uuid.data, uuid.size, "kind",
                               kind.data, kind.size, JP_IDENTITY_PENDING, is_pending);
    if (json_object_update_new(fields, others) != 0)
        return fail_for_memory(error);
    const json_t *summary =
        json_object_get(listing->scan->summaries, jp_field_text(fields, "processUuid"));
    const int result = selection_judge(selection, fields, summary);
    return result > 0 ? listing->visit(listing->context, &series, error) : result;
}

int scan_series(const struct scan *scan, series_visitor visit, void *context,
                struct jp_error *error)
{
    AUTO_SELECT struct select select = scan_select(scan);
    select_put(&select, "SELECT " SERIES_ID " AS series, any(process), any(toString(kind)),"
                        " any(fields), toUInt64(any(pending)), any(encoding), max(seq)"
                        " FROM records WHERE ");
    select_put_range(&select);
    select_put(&select, " GROUP BY series");
    struct series_scan listing = {scan, visit, context};
    return select_run(&select, visit_series, &listing, error);
}

/* No column holds the unit of a kind or whether it is a level, so one record has to tell. */
int scan_note_kind(const struct scan *scan, const struct series *series, json_t *kinds,
                   struct jp_error *error)
{
    const char *name = jp_field_text(series->fields, "kind");
    if (json_object_get(kinds, name))
        return 0;
    if (jp_kind_find(name))
        return source_add_kind(kinds, jp_kind_find(name));
    AUTO_SELECT struct select select = scan_select(scan);
    select_put(&select, "SELECT body FROM records PREWHERE ");
    select_put_range(&select);
    select_put(&select, " AND kind = ");
    select_put_text(&select, name);
    jp_buffer_printf(&select.sql, " AND seq = %" PRId64 " AND " SERIES_ID " = %" PRIu64 " LIMIT 1",
                     series->last_seq, series->id);
    return scan_read_records(scan, &select, source_note_kind, kinds, error);
}

struct kind_scan {
    struct scan scan;
    json_t *kinds;
};

static int note_kind_of_series(void *context, const struct series *series, struct jp_error *error)
{
    const struct kind_scan *listing = context;
    return scan_note_kind(&listing->scan, series, listing->kinds, error);
}

static int list_kinds(struct source *source, const struct selection *selection, json_t *kinds,
                      struct jp_error *error)
{
    struct selection profiles = *selection;
    profiles.type = "Profile";
    struct kind_scan listing = {{(struct clickhouse_reader *)source, &profiles, NULL}, kinds};
    int result = scan_load_summaries(&listing.scan, error);
    if (result == 0)
        result = scan_series(&listing.scan, note_kind_of_series, &listing, error);
    scan_free(&listing.scan);
    return result;
}

static int list_id(void *ids, const struct series *series, struct jp_error *error)
{
    list_number(ids, series->id);
    return 0;
}

/* `ids` is NULL for every series. */
static void put_chosen(struct select *select, const struct jp_buffer *ids)
{
    select_put_range(select);
    if (ids) {
        select_put(select, " AND " SERIES_ID " IN ");
        select_put_list(select, ids);
    }
}

enum column {
    BODIES,
    OUTLINES,
    BODIES_WITHOUT_OUTLINE
};

static int read_column(const struct scan *scan, const struct jp_buffer *ids, enum column column,
                       record_visitor visit, void *context, struct jp_error *error)
{
    AUTO_SELECT struct select select = scan_select(scan);
    jp_buffer_printf(&select.sql, "SELECT %s FROM records FINAL PREWHERE ",
                     column == OUTLINES ? "outline" : "body");
    put_chosen(&select, ids);
    if (column == OUTLINES)
        select_put(&select, " WHERE notEmpty(outline)");
    if (column == BODIES_WITHOUT_OUTLINE) {
        select_put(&select, " AND " WITHOUT_OUTLINE_BEGIN);
        put_chosen(&select, ids);
        select_put(&select, WITHOUT_OUTLINE_END);
    }
    select_put(&select, " ORDER BY start_millis, seq, arrival");
    return scan_read_records(scan, &select, visit, context, error);
}

/* Starts a scan, and sets `*ids` to `list`, or to NULL if there is no series to leave out. */
static int choose_series(struct scan *scan, struct jp_buffer *list, struct jp_buffer **ids,
                         struct jp_error *error)
{
    *ids = selection_filters_processes(scan->selection) ? list : NULL;
    const int result = scan_load_summaries(scan, error);
    return result == 0 && *ids ? scan_series(scan, list_id, list, error) : result;
}

static int read_selection(struct source *source, const struct selection *selection,
                          enum column column, record_visitor visit, void *context,
                          struct jp_error *error)
{
    AUTO_SCAN struct scan scan = {(struct clickhouse_reader *)source, selection, NULL};
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    struct jp_buffer *ids;
    int result = choose_series(&scan, &list, &ids, error);
    if (result == 0)
        result = read_column(&scan, ids, column, visit, context, error);
    /* A second statement, since one that chose between the columns would read every body. */
    if (result == 0 && column == OUTLINES)
        result = read_column(&scan, ids, BODIES_WITHOUT_OUTLINE, visit, context, error);
    return result;
}

struct key_scan {
    json_t *keys;
    struct query_limits *limits;
};

static int note_key(void *context, struct wire_row *row, struct jp_error *error)
{
    const struct key_scan *listing = context;
    const struct wire_text key = wire_text(row);
    if (!row->cut && json_object_setn_new(listing->keys, key.data, key.size, json_true()) != 0)
        return fail_for_memory(error);
    return query_limits_check_rows(listing->limits, json_object_size(listing->keys));
}

static int list_label_keys(struct source *source, const struct selection *selection,
                           const char *wanted, json_t *keys, struct jp_error *error)
{
    struct selection profiles = *selection;
    profiles.type = "Profile";
    AUTO_SCAN struct scan scan = {(struct clickhouse_reader *)source, &profiles, NULL};
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    struct jp_buffer *ids;
    int result = choose_series(&scan, &list, &ids, error);
    if (result != 0)
        return result;
    AUTO_SELECT struct select select = scan_select(&scan);
    select_put(&select, "SELECT DISTINCT arrayJoin(arrayDistinct(arrayFlatten("
                        "arrayMap(set -> mapKeys(set), label_sets)))) FROM records PREWHERE ");
    put_chosen(&select, ids);
    result = select_run(&select, note_key, &(struct key_scan){keys, selection->limits}, error);
    if (result != 0 || (wanted && json_object_get(keys, wanted)))
        return result;
    return read_column(&scan, ids, BODIES_WITHOUT_OUTLINE, source_note_label_keys, keys, error);
}

static int scan_records(struct source *source, const struct selection *selection,
                        record_visitor visit, void *context, struct jp_error *error)
{
    return read_selection(source, selection, BODIES, visit, context, error);
}

static int scan_outlines(struct source *source, const struct selection *selection,
                         record_visitor visit, void *context, struct jp_error *error)
{
    return read_selection(source, selection, OUTLINES, visit, context, error);
}

void clickhouse_reader_init(struct clickhouse_reader *reader)
{
    reader->source = (struct source){
        .processes = scan_processes,
        .records = scan_records,
        .outlines = scan_outlines,
        .kinds = list_kinds,
        .label_keys = list_label_keys,
    };
}
