#include "reader.h"

#include "dictionary.h"
#include "processes.h"
#include "select/process.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <inttypes.h>
#include <string.h>

#define SELECT_SUMMARIES                                                          \
    "SELECT arraySort(text -> JSONExtractInt(text, 'seq'), groupUniqArray(body))" \
    " FROM processes FINAL"

struct process_scan {
    summary_visitor visit;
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

static int read_summaries(struct source *source, const json_t *uuids, summary_visitor visit,
                          void *context, struct jp_error *error)
{
    if (json_array_size(uuids) == 0)
        return 0;
    const struct clickhouse_reader *reader = (struct clickhouse_reader *)source;
    AUTO_SELECT struct select select = {.reader = reader};
    select_put(&select, SELECT_SUMMARIES);
    for (size_t i = 0; i < json_array_size(uuids); i++) {
        select_put(&select, i == 0 ? " WHERE process IN (" : ", ");
        select_put_text(&select, json_string_value(json_array_get(uuids, i)));
        select_put(&select, i + 1 == json_array_size(uuids) ? ")" : "");
    }
    jp_buffer_printf(&select.sql, " GROUP BY process HAVING max(age_millis) >= %" PRId64,
                     reader->oldest_millis);
    return select_run(&select, visit_process, &(struct process_scan){visit, context}, error);
}

static int keep_summary(void *summaries, json_t *summary)
{
    const char *uuid = jp_field_text(summary, "processUuid");
    return json_object_set(summaries, uuid, summary) == 0 ? 0 : -ENOMEM;
}

int clickhouse_read_summaries(const struct clickhouse_reader *reader, const json_t *uuids,
                              json_t *summaries, struct jp_error *error)
{
    json_auto_t *found = json_object();
    int result = read_summaries((struct source *)reader, uuids, keep_summary, found, error);
    if (result == 0)
        result = process_index_add_arrivals(reader, found, error);
    if (result == 0 && json_object_update(summaries, found) != 0)
        result = -ENOMEM;
    return result == -ENOMEM ? fail_for_memory(error) : result;
}

void scan_free(struct scan *scan)
{
    select_free(&scan->rows);
    json_decref(scan->summaries);
    scan->summaries = NULL;
}

int scan_run(const struct scan *scan, const char *before, const char *after, wire_visitor visit,
             void *context, struct jp_error *error)
{
    if (scan->rows.sql.failed)
        return fail_for_memory(error);
    AUTO_SELECT struct select select = {scan->rows.reader, scan->rows.selection, {0}};
    jp_buffer_printf(&select.sql, "%s %s %s", before, scan->rows.sql.data, after);
    return select_run(&select, visit, context, error);
}

static int keep_late_facts(void *context, json_t *summary)
{
    const struct scan *scan = context;
    struct query_limits *limits = scan->rows.selection->limits;
    const char *uuid = jp_field_text(summary, "processUuid");
    if (json_object_set_new(scan->summaries, uuid, process_late_facts(summary)) != 0)
        return -ENOMEM;
    return limits ? query_limits_hold(limits, PROCESS_LATE_FACTS_BYTES + strlen(uuid)) : 0;
}

/* Reads only the landmarks that process_late_facts() draws on. */
static int load_late_facts(struct scan *scan, struct jp_error *error)
{
    scan->summaries = json_object();
    struct process_scan processes = {keep_late_facts, scan};
    const int result =
        selection_uses_agent(scan->rows.selection)
            ? scan_run(scan,
                       SELECT_SUMMARIES
                       " WHERE landmark IN ('identity', 'info') AND process IN (SELECT process",
                       ") GROUP BY process", visit_process, &processes, error)
            : scan_run(scan,
                       SELECT_SUMMARIES
                       " WHERE landmark = 'identity' AND process IN (SELECT process",
                       "AND pending) GROUP BY process", visit_process, &processes, error);
    return result == -ENOMEM ? fail_for_memory(error) : result;
}

int scan_find_summary(struct scan *scan, const json_t *fields, const json_t **out,
                      struct jp_error *error)
{
    const char *uuid = jp_field_text(fields, "processUuid");
    const bool is_needed = uuid && selection_needs_more(scan->rows.selection, fields, NULL);
    const int result = is_needed && !scan->summaries ? load_late_facts(scan, error) : 0;
    *out = is_needed ? json_object_get(scan->summaries, uuid) : NULL;
    return result;
}

static struct scan start_scan(struct source *source, const struct selection *selection)
{
    struct scan scan = {.rows = {(struct clickhouse_reader *)source, selection, {0}}};
    select_put_records(&scan.rows, selection->from_millis, selection->to_millis);
    select_put_filters(&scan.rows, OF_RECORDS);
    return scan;
}

struct record_scan {
    struct source *source;
    struct scan *scan;
    record_visitor visit;
    void *context;
};

static int visit_selected(const struct record_scan *records, struct jp_record *record,
                          struct jp_error *error)
{
    const json_t *summary;
    int result = scan_find_summary(records->scan, record->json, &summary, error);
    if (result == 0)
        result = selection_visit(records->scan->rows.selection, record, summary, records->visit,
                                 records->context);
    jp_record_free(record);
    return result;
}

static int visit_line(void *records, struct wire_row *row, struct jp_error *error)
{
    const struct wire_text line = wire_text(row);
    if (row->cut)
        return 0;
    struct jp_record record;
    const int result = parse_stored(line, &record, error);
    return result == 0 ? visit_selected(records, &record, error) : result;
}

static int visit_stored(void *context, struct wire_row *row, struct jp_error *error)
{
    const struct record_scan *records = context;
    struct jp_record record;
    const int result =
        dictionary_unpack((struct clickhouse_reader *)records->source, row, &record, error);
    return result == 0 && !row->cut ? visit_selected(records, &record, error) : result;
}

#define SELECT_OUTLINES "SELECT if(empty(outline), body, outline)"

static int scan_records(struct source *source, const struct selection *selection,
                        record_visitor visit, void *context, struct jp_error *error)
{
    AUTO_SCAN struct scan scan = start_scan(source, selection);
    return scan_run(&scan, "SELECT " STORED_COLUMNS,
                    "ORDER BY start_millis, seq, arrival " EACH_RECORD_ONCE, visit_stored,
                    &(struct record_scan){source, &scan, visit, context}, error);
}

static int scan_outlines(struct source *source, const struct selection *selection,
                         record_visitor visit, void *context, struct jp_error *error)
{
    AUTO_SCAN struct scan scan = start_scan(source, selection);
    return scan_run(&scan, SELECT_OUTLINES, EACH_RECORD_ONCE, visit_line,
                    &(struct record_scan){source, &scan, visit, context}, error);
}

/* Reads one record of each kind, and one of each process that the statement cannot judge. */
static int list_kinds(struct source *source, const struct selection *selection, json_t *kinds,
                      struct jp_error *error)
{
    struct selection profiles = *selection;
    profiles.type = "Profile";
    AUTO_SCAN struct scan scan = start_scan(source, &profiles);
    const char *in_doubt = selection_uses_agent(selection) ? "1" : "pending";
    JP_AUTO_BUFFER struct jp_buffer after = {0};
    jp_buffer_printf(&after, "LIMIT 1 BY kind, if(%s, cityHash64(process, mapValues(fields)), 0))",
                     selection_filters_processes(selection) ? in_doubt : "0");
    if (after.failed)
        return fail_for_memory(error);
    return scan_run(&scan,
                    SELECT_OUTLINES " FROM records PREWHERE (type, kind, process, seq) IN"
                                    " (SELECT type, kind, process, seq",
                    after.data, visit_line,
                    &(struct record_scan){source, &scan, source_note_kind, kinds}, error);
}

void clickhouse_reader_init(struct clickhouse_reader *reader)
{
    reader->source = (struct source){
        .processes = process_index_scan,
        .summaries = read_summaries,
        .records = scan_records,
        .outlines = scan_outlines,
        .kinds = list_kinds,
    };
}
