#include "select/process.h"

#include <errno.h>
#include <string.h>

#define FIRST_IDENTITY "firstIdentity"

const char *const summary_records[SUMMARY_RECORDS] = {SUMMARY_INFO, SUMMARY_STATUS, SUMMARY_USAGE};

static const char *const late_fields[] = {"appId", "service", "role", "executor"};

bool identity_is_pending(const json_t *fields)
{
    return json_is_true(json_object_get(fields, JP_IDENTITY_PENDING));
}

static json_t *first_identity(const json_t *summary)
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
static int note_first_identity(json_t *summary, const struct jp_record *record)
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

bool identity_is_known(const json_t *summary)
{
    return first_identity(summary) != NULL;
}

int identity_complete(json_t *fields, const json_t *summary)
{
    const json_t *first = first_identity(summary);
    if (!first || !identity_is_pending(fields))
        return 0;
    json_object_del(fields, JP_IDENTITY_PENDING);
    return copy_late_fields(fields, first);
}

const char *process_agent_version(const json_t *summary)
{
    const char *version = jp_field_text(summary, AGENT_VERSION);
    return version ? version : jp_field_text(json_object_get(summary, SUMMARY_INFO), AGENT_VERSION);
}

json_t *process_late_facts(const json_t *summary)
{
    return json_pack("{sO* ss*}", FIRST_IDENTITY, first_identity(summary), AGENT_VERSION,
                     process_agent_version(summary));
}

static int copy_field(json_t *summary, const json_t *record, const char *key, bool replace)
{
    json_t *value = json_object_get(record, key);
    if (!value || (!replace && json_object_get(summary, key)))
        return 0;
    return json_object_set(summary, key, value);
}

static int keep_latest(json_t *summary, const struct jp_record *record, const char *type,
                       const char *key)
{
    const json_t *held = json_object_get(summary, key);
    if (strcmp(record->type, type) != 0 || (held && jp_field_integer(held, "seq") > record->seq))
        return 0;
    return json_object_set(summary, key, record->json);
}

int process_summary_add(json_t *summary, const struct jp_record *record)
{
    static const char *const identity[] = {"processUuid", "service", "host",        "appId", "role",
                                           "executor",    "pod",     "containerId", "labels"};
    const bool is_new = !json_object_get(summary, "firstMillis");
    /* A method window starts on the minute, which may be before the process did. */
    const bool is_aligned = json_object_get(record->json, "metricName");
    const int64_t first =
        is_aligned ? record->epoch_millis : JP_MIN(record->start_millis, record->epoch_millis);
    const bool is_latest = record->epoch_millis >= jp_field_integer(summary, "lastMillis");
    const bool is_outdated = identity_is_pending(record->json) && first_identity(summary);
    int failed = note_first_identity(summary, record);
    for (size_t i = 0; i < JP_COUNT(identity); i++)
        failed |= copy_field(summary, record->json, identity[i], is_latest && !is_outdated);
    if (strcmp(record->type, "ProcessInfo") == 0)
        failed |= copy_field(summary, record->json, "pid", true);
    if (is_new || first < jp_field_integer(summary, "firstMillis"))
        failed |= json_object_set_new(summary, "firstMillis", json_integer(first));
    if (is_latest)
        failed |= json_object_set_new(summary, "lastMillis", json_integer(record->epoch_millis));
    failed |= keep_latest(summary, record, "ProcessInfo", SUMMARY_INFO);
    failed |= keep_latest(summary, record, "AgentStatus", SUMMARY_STATUS);
    failed |= keep_latest(summary, record, "CpuAndMemory", SUMMARY_USAGE);
    return failed ? -ENOMEM : 0;
}

int process_summary_note_arrival(json_t *summary, int64_t arrival_millis)
{
    json_auto_t *time = json_integer(arrival_millis);
    int failed = json_object_set(summary, SUMMARY_LAST_ARRIVAL, time);
    if (!json_object_get(summary, SUMMARY_FIRST_ARRIVAL))
        failed |= json_object_set(summary, SUMMARY_FIRST_ARRIVAL, time);
    return failed ? -ENOMEM : 0;
}
