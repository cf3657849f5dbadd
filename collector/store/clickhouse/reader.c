#include "reader.h"

#include "select/process.h"

#include <inttypes.h>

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

static int read_processes(const struct clickhouse_reader *reader, const struct selection *selection,
                          const json_t *uuids, struct process_scan *scan, struct jp_error *error)
{
    AUTO_SELECT struct select select = {.reader = reader, .selection = selection};
    select_put(&select, "SELECT arraySort(text -> JSONExtractInt(text, 'seq'),"
                        " groupUniqArray(body)) FROM processes FINAL");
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

struct record_scan {
    record_visitor visit;
    void *context;
};

static int visit_record(void *context, struct wire_row *row, struct jp_error *error)
{
    const struct record_scan *scan = context;
    const struct wire_text line = wire_text(row);
    const struct wire_text known = wire_text(row);
    if (row->cut)
        return 0;
    struct jp_record record;
    if (parse_stored(line, &record, error) != 0)
        return -EIO;
    json_auto_t *first = known.size > 0 ? json_loadb(known.data, known.size, 0, NULL) : NULL;
    const int result = (known.size > 0 && !first) || identity_complete(record.json, first) != 0
                           ? fail_for_memory(error)
                           : scan->visit(scan->context, &record);
    jp_record_free(&record);
    return result;
}

int clickhouse_read_records(struct select *select, record_visitor visit, void *context,
                            struct jp_error *error)
{
    struct record_scan scan = {visit, context};
    return select_run(select, visit_record, &scan, error);
}

enum column {
    BODIES,
    OUTLINES,
    BODIES_WITHOUT_OUTLINE
};

static int scan_column(struct source *source, const struct selection *selection, enum column column,
                       record_visitor visit, void *context, struct jp_error *error)
{
    AUTO_SELECT struct select select = {.reader = (struct clickhouse_reader *)source,
                                        .selection = selection};
    select_put_with(&select);
    jp_buffer_printf(&select.sql, "SELECT %s, first_known FROM records FINAL PREWHERE ",
                     column == OUTLINES ? "outline" : "body");
    select_put_records(&select);
    if (column == OUTLINES)
        select_put(&select, " WHERE notEmpty(outline)");
    if (column == BODIES_WITHOUT_OUTLINE) {
        select_put(&select, " AND " WITHOUT_OUTLINE_BEGIN);
        select_put_records(&select);
        select_put(&select, WITHOUT_OUTLINE_END);
    }
    select_put(&select, " ORDER BY start_millis, seq, arrival");
    return clickhouse_read_records(&select, visit, context, error);
}

static int scan_records(struct source *source, const struct selection *selection,
                        record_visitor visit, void *context, struct jp_error *error)
{
    return scan_column(source, selection, BODIES, visit, context, error);
}

/* Two statements, since one that chose between the columns would read every body. */
static int scan_outlines(struct source *source, const struct selection *selection,
                         record_visitor visit, void *context, struct jp_error *error)
{
    const int result = scan_column(source, selection, OUTLINES, visit, context, error);
    if (result != 0)
        return result;
    return scan_column(source, selection, BODIES_WITHOUT_OUTLINE, visit, context, error);
}

void clickhouse_reader_init(struct clickhouse_reader *reader)
{
    reader->source = (struct source){
        .processes = scan_processes,
        .records = scan_records,
        .outlines = scan_outlines,
        .stacks = clickhouse_read_stacks,
        .kinds = source_scan_kinds,
        .label_keys = source_scan_label_keys,
    };
}
