#include "query/late_identity.h"

#include <errno.h>
#include <string.h>

#define FIRST_IDENTITY "firstIdentity"
#define MAX_HELD_BYTES ((size_t)32 << 20)

static const char *const late_fields[] = {"appId", "service", "role", "executor"};

struct held_record {
    struct jp_record record;
    size_t bytes;
};

bool identity_is_pending(const json_t *fields)
{
    return json_is_true(json_object_get(fields, JP_IDENTITY_PENDING));
}

json_t *first_identity(const json_t *summary)
{
    return json_object_get(summary, FIRST_IDENTITY);
}

static int copy_late_fields(json_t *to, const json_t *from)
{
    for (size_t i = 0; i < JP_COUNT(late_fields); i++) {
        json_t *value = json_object_get(from, late_fields[i]);
        if (value && json_object_set(to, late_fields[i], value) != 0)
            return -ENOMEM;
    }
    return 0;
}

/* The first, because a driver may go on to run other applications. */
int first_identity_note(json_t *summary, const struct jp_record *record)
{
    const json_t *known = first_identity(summary);
    if (identity_is_pending(record->json) || !jp_field_text(record->json, "appId") ||
        (known && jp_field_integer(known, "seq") <= record->seq))
        return 0;
    json_auto_t *first = json_pack("{sI}", "seq", (json_int_t)record->seq);
    const bool kept = first && copy_late_fields(first, record->json) == 0 &&
                      json_object_set(summary, FIRST_IDENTITY, first) == 0;
    return kept ? 0 : -ENOMEM;
}

int identity_complete(json_t *fields, const json_t *first)
{
    if (!first || !identity_is_pending(fields))
        return 0;
    json_object_del(fields, JP_IDENTITY_PENDING);
    return copy_late_fields(fields, first);
}

int held_records_add(struct held_records *held, const struct jp_record *record, size_t bytes)
{
    /* Parsed, an agent's records take less than eight times their text. */
    bytes = JP_MAX(bytes, record->footprint / 8);
    const struct held_record entry = {*record, bytes};
    jp_buffer_append(&held->entries, &entry, sizeof(entry));
    if (held->entries.failed)
        return -ENOMEM;
    json_incref(record->json);
    held->bytes += bytes;
    return 0;
}

bool held_records_are_full(const struct held_records *held)
{
    return held->bytes > MAX_HELD_BYTES;
}

int held_records_release(struct held_records *held, const char *uuid, const json_t *first,
                         record_visitor visit, void *context)
{
    struct held_record *entries = (void *)held->entries.data;
    size_t kept = 0;
    int result = 0;
    for (size_t i = 0; i < held->entries.size / sizeof(*entries); i++) {
        struct jp_record *record = &entries[i].record;
        if (uuid && strcmp(uuid, record->process_uuid) != 0) {
            entries[kept++] = entries[i];
            continue;
        }
        if (result == 0)
            result = identity_complete(record->json, first);
        if (result == 0 && visit)
            result = visit(context, record);
        held->bytes -= entries[i].bytes;
        jp_record_free(record);
    }
    held->entries.size = kept * sizeof(*entries);
    return result;
}

void held_records_free(struct held_records *held)
{
    held_records_release(held, NULL, NULL, NULL, NULL);
    jp_buffer_free(&held->entries);
}
