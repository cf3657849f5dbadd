#include "control/targets.h"

#include "jvmpulse/clock.h"
#include "select/process_row.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

bool field_is(const json_t *object, const char *key, const char *value)
{
    const char *text = jp_field_text(object, key);
    return text && value && strcmp(text, value) == 0;
}

bool field_is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static int check_field(const char *key, const char *const *known, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (; *known; known++) {
        if (strcmp(*known, key) == 0)
            return 0;
        list_append(&valid, *known);
    }
    return fail_unknown(error, "field", key, &valid);
}

int request_check_fields(json_t *request, const char *const *known, struct jp_error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach (request, key, value) {
        if (check_field(key, known, error) != 0)
            return -EINVAL;
    }
    return 0;
}

int targets_check(struct control_set *set, json_t *request, const char *const *known,
                  struct jp_error *error)
{
    if (request_check_fields(request, known, error) != 0)
        return -EINVAL;
    const json_t *processes = json_object_get(request, "processes");
    const size_t count = json_array_size(processes);
    if (count == 0 || count > CONTROL_MAX_PROCESSES)
        return jp_fail(error, -EINVAL, "'processes' must list from 1 to %d processes",
                       CONTROL_MAX_PROCESSES);
    if (set->expect)
        set->expect(set, processes);
    for (size_t i = 0; i < count; i++) {
        const char *uuid = json_string_value(json_array_get(processes, i));
        if (!uuid)
            return jp_fail(error, -EINVAL, "each of 'processes' must be a processUuid");
        if (!set->summary(set, uuid))
            return jp_fail(error, -ENOENT, "no process '%.64s' has reported here", uuid);
    }
    return 0;
}

static bool has_status(const json_t *summary, enum process_status status)
{
    return process_status(summary, jp_epoch_millis()) == status;
}

const char *target_ended(const json_t *summary)
{
    if (!summary)
        return "the process is no longer in the store";
    if (has_status(summary, PROCESS_EXITED))
        return "the process has exited";
    return has_status(summary, PROCESS_STOPPED) ? "profiling was stopped in the process" : NULL;
}

const char *target_silent(const json_t *summary)
{
    return has_status(summary, PROCESS_VANISHED) ? "the process has stopped reporting" : NULL;
}

const char *target_permission(const json_t *summary)
{
    const json_t *status = json_object_get(summary, "agentStatus");
    return jp_field_text(json_object_get(status, "settings"), "control");
}

bool target_is_overdue(const json_t *summary, int64_t since_millis)
{
    return process_silence_is_long(summary, jp_epoch_millis() - since_millis);
}

json_t *find_entry(const json_t *array, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (field_is(json_array_get(array, i), key, value))
            return json_array_get(array, i);
    return NULL;
}

json_t *target_reports(const json_t *summary, const char *list)
{
    const json_t *report = json_object_get(json_object_get(summary, "agentStatus"), "control");
    return json_object_get(report, list);
}

json_t *target_report(const json_t *summary, const char *list, const char *key, const char *value)
{
    return find_entry(target_reports(summary, list), key, value);
}

json_t *control_find(struct control_set *set, const char *type, const char *name,
                     const char *process_uuid)
{
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        json_t *control = json_array_get(set->controls, i);
        if (field_is(control, "name", name) && field_is(control, "type", type) &&
            field_is(control, "processUuid", process_uuid))
            return control;
    }
    return NULL;
}

json_t *control_create(const char *type, const char *name, const char *process_uuid)
{
    return json_pack("{ss ss ss sI sb ss}", "type", type, "name", name, "processUuid", process_uuid,
                     "createdMillis", (json_int_t)jp_epoch_millis(), "open", true, "status",
                     "pending");
}

void control_fail(json_t *control, const char *reason)
{
    if (reason)
        json_object_update_new(
            control, json_pack("{ss ss sb}", "status", "failed", "reason", reason, "open", false));
}

void copy_fields(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get(from, *keys))
            json_object_set(to, *keys, json_object_get(from, *keys));
}
