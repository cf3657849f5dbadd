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
    for (size_t i = 0; i < JP_LENGTH(held->records, struct jp_record) && result == 0; i++)
        result = visit_if_selected(selection, &records[i], visit, context);
    return result;
}

void held_records_init(struct held_records *held, const char *type, struct query_limits *limits)
{
    *held = (struct held_records){.source = {.records = read_held}, .type = type, .limits = limits};
}

int held_records_add(void *context, const struct jp_record *record)
{
    struct held_records *held = context;
    if (strcmp(held->type, record->type) != 0)
        return 0;
    if (!jp_buffer_reserve(&held->records, sizeof(*record)))
        return -ENOMEM;
    const struct jp_record shared = jp_record_share(record);
    jp_buffer_append(&held->records, &shared, sizeof(shared));
    return query_limits_hold(held->limits, record->footprint);
}

void held_records_free(struct held_records *held)
{
    for (size_t i = 0; i < JP_LENGTH(held->records, struct jp_record); i++)
        jp_record_free(JP_ITEMS(held->records, struct jp_record) + i);
    jp_buffer_free(&held->records);
}
