#include "query/size/reading.h"

#include "query/application/held_records.h"

#include <errno.h>

/* Files are read once, before the application is chosen. So each one's members are summed. */
struct scan {
    struct selection selection;
    struct filter filters[APPLICATION_MAX_FILTERS];
    struct jp_intern keys;
    struct jp_buffer members; /* Of struct members, by the number of the application's key. */
};

static int add_selected(void *context, const struct jp_record *record)
{
    struct scan *scan = context;
    JP_AUTO_BUFFER struct jp_buffer buffer = {0};
    const char *key = application_key_of(&buffer, record->json);
    const uint32_t number = jp_intern(&scan->keys, key, strlen(key));
    if (buffer.failed || scan->keys.failed)
        return -ENOMEM;
    if (number == JP_LENGTH(scan->members, struct members)) {
        struct members fresh;
        members_init(&fresh, scan->selection.limits);
        jp_buffer_append(&scan->members, &fresh, sizeof(fresh));
        if (scan->members.failed)
            return -ENOMEM;
        if (query_limits_hold(scan->selection.limits, sizeof(fresh) + strlen(key)) != 0)
            return -E2BIG;
    }
    return members_add(JP_ITEMS(scan->members, struct members) + number, record);
}

static int add_scanned(void *context, const struct jp_record *record)
{
    struct scan *scan = context;
    for (const char *const *type = member_record_types; *type; type++) {
        if (strcmp(*type, record->type) == 0)
            return visit_if_selected(&scan->selection, record, add_selected, scan);
    }
    return 0;
}

static int take_scanned(struct scan *scan, const json_t *application, struct members *members)
{
    JP_AUTO_BUFFER struct jp_buffer buffer = {0};
    const char *key = application_key_of(&buffer, application);
    uint32_t number;
    if (jp_intern_find(&scan->keys, key, strlen(key), &number)) {
        struct members *scanned = JP_ITEMS(scan->members, struct members) + number;
        *members = *scanned;
        members_init(scanned, members->limits);
    }
    return buffer.failed ? -ENOMEM : 0;
}

static void scan_free(struct scan *scan)
{
    for (size_t i = 0; i < JP_LENGTH(scan->members, struct members); i++)
        members_free(JP_ITEMS(scan->members, struct members) + i);
    jp_buffer_free(&scan->members);
    jp_intern_free(&scan->keys);
}

static int read_stored(struct query *query, const struct application_choice *choice,
                       struct members *members, struct jp_error *error)
{
    query->reading.by = "process";
    int result = 0;
    for (const char *const *type = member_record_types; result == 0 && *type; type++) {
        struct filter filters[APPLICATION_MAX_FILTERS];
        const struct selection selection = select_records(&choice->selection, *type, filters);
        result =
            read_records(choice->source, &selection, &query->reading, members_add, members, error);
    }
    return result;
}

int size_read(struct query *query, struct source *source, struct application_choice *choice,
              struct members *members, struct jp_error *error)
{
    struct scan scan __attribute__((cleanup(scan_free))) = {0};
    scan.selection = select_records(&query->stacks.selection, NULL, scan.filters);
    members_init(members, scan.selection.limits);
    const int result = application_choose(query, source, (struct scan_listener){add_scanned, &scan},
                                          choice, NULL, error);
    if (result != 0 || !application_chosen(choice))
        return result;
    return source->reads_once ? take_scanned(&scan, application_chosen(choice), members)
                              : read_stored(query, choice, members, error);
}
