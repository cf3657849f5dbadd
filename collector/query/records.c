#include "query/records.h"

int records_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    *(struct records *)result = (struct records){query, source};
    return 0;
}

struct cursor {
    struct query *query;
    record_visitor visit;
    void *context;
};

static int visit_record(void *context, const struct jp_record *record)
{
    const struct cursor *cursor = context;
    cursor->query->found = true;
    return cursor->visit(cursor->context, record);
}

int records_visit(const struct records *records, record_visitor visit, void *context,
                  struct jp_error *error)
{
    struct cursor cursor = {records->query, visit, context};
    struct selection selection = records->query->stacks.selection;
    struct reading *reading = &records->query->reading;
    /* This is how a store is exported, so it gives no rollup unasked. */
    if (selection.resolution != RESOLUTION_AUTO)
        selection.resolution = RESOLUTION_EXACT;
    reading->in_steps = !selection.type || strcmp(selection.type, "MethodArgument") != 0;
    reading->by = reading->in_steps ? "process" : NULL;
    return read_records(records->source, &selection, reading, visit_record, &cursor, error);
}
