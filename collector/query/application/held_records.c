#include "query/application/held_records.h"

#include "select/query_limits.h"
#include "select/selection.h"

#include <errno.h>

/* The record has been completed from its process's summary, so it can stand in for that. */
int visit_if_selected(const struct selection *selection, const struct jp_record *record,
                      record_visitor visit, void *context)
{
    return selection_visit(selection, record, record->json, visit, context);
}

static int read_held(struct source *source, const struct selection *selection, record_visitor visit,
                     void *context, struct jp_error *error)
{
    const struct held_records *held = (struct held_records *)source;
    const struct jp_record *records = JP_ITEMS(held->records, struct jp_record);
    int result = 0;
    for (size_t i = 0; i < JP_LENGTH(held->records, struct jp_record) && result == 0; i++) {
        if (!selection->type || strcmp(selection->type, records[i].type) == 0)
            result = visit_if_selected(selection, &records[i], visit, context);
    }
    return result;
}

static int read_processes(struct source *source, const struct selection *selection,
                          process_visitor visit, void *context, struct jp_error *error)
{
    struct source *origin = ((struct held_records *)source)->origin;
    return origin->processes(origin, selection, visit, context, error);
}

static int read_summaries(struct source *source, const json_t *uuids, summary_visitor visit,
                          void *context, struct jp_error *error)
{
    struct source *origin = ((struct held_records *)source)->origin;
    return origin->summaries(origin, uuids, visit, context, error);
}

void held_records_init(struct held_records *held, struct source *origin, const char *const *types)
{
    *held = (struct held_records){
        .source = {.processes = read_processes,
                   .summaries = read_summaries,
                   .records = read_held,
                   .outlines = read_held},
        .origin = origin,
        .types = types,
    };
}

int held_records_add(struct held_records *held, const struct jp_record *record,
                     struct query_limits *limits)
{
    const char *const *type = held->types;
    while (*type && strcmp(*type, record->type) != 0)
        type++;
    if (!*type)
        return 0;
    if (!jp_buffer_reserve(&held->records, sizeof(*record)))
        return -ENOMEM;
    const struct jp_record shared = jp_record_share(record);
    jp_buffer_append(&held->records, &shared, sizeof(shared));
    return query_limits_hold(limits, record->footprint);
}

void held_records_free(struct held_records *held)
{
    for (size_t i = 0; i < JP_LENGTH(held->records, struct jp_record); i++)
        jp_record_free(JP_ITEMS(held->records, struct jp_record) + i);
    jp_buffer_free(&held->records);
}
