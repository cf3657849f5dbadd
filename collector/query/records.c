#include "query/records.h"

#include "jvmpulse/text.h"
#include "query/flags.h"
#include "select/selection.h"

static const char *const known_types[] = {
    "Profile", "MethodDuration", "MethodLatency", "MethodArgument", "CpuAndMemory",
    "IO",      "ThreadInfo",     "ProcessInfo",   "AgentStatus",    NULL};

/* Any type is accepted, because a newer agent's records are kept. */
static int parse_type(struct query *query, char *value, struct jp_error *error)
{
    struct jp_error ignored;
    const int index = parse_choice("type", value, known_types, &ignored);
    query->stacks.selection.type = index >= 0 ? known_types[index] : jp_trim(value);
    return 0;
}

const struct query_flag records_flag_type = {"type", "TYPE", parse_type,
                                             .help = "only this record type, such as CpuAndMemory"};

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
    return records->source->records(records->source, &records->query->stacks.selection,
                                    visit_record, &cursor, error);
}

/* For a type that this version does not know, the notice lists those that it knows. */
void records_explain_empty(struct query *query)
{
    if (query->stacks.selection.type)
        parse_choice("type", query->stacks.selection.type, known_types, &query->notice);
}
