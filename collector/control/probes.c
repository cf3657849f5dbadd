/* A probe is a control whose name is its pattern. It stays open until switched off or failed. */
#include "control/probes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char *obstacle_in(const json_t *summary)
{
    const char *permission = target_permission(summary);
    if (target_ended(summary))
        return target_ended(summary);
    return permission && strcmp(permission, "all") != 0
               ? "timing a method needs a JVM that runs with control=all"
               : NULL;
}

static const json_t *report_on(const json_t *probe, const json_t *summary)
{
    return target_report(summary, "probes", "pattern", jp_field_text(probe, "name"));
}

void probe_settle(json_t *probe, const json_t *summary)
{
    control_fail(probe, obstacle_in(summary));
}

void probe_add_to_desired(const json_t *probe, struct jp_desired_state *desired)
{
    struct jp_desired_probes *probes = &desired->probes;
    if (probes->count < JP_MAX_PROBES)
        (void)snprintf(probes->patterns[probes->count++], sizeof(probes->patterns[0]), "%s",
                       jp_field_text(probe, "name"));
}

/* Of an open probe: why it does not work at present, or NULL. */
static const char *doubt_about(const json_t *probe, const json_t *summary)
{
    const json_t *report = report_on(probe, summary);
    if (target_silent(summary))
        return target_silent(summary);
    if (!report)
        return target_is_overdue(summary, jp_field_integer(probe, "createdMillis"))
                   ? "the agent has not picked the probe up"
                   : NULL;
    if (field_is(report, "status", "failed"))
        return jp_field_text(report, "reason");
    const json_t *status = json_object_get(summary, "agentStatus");
    return jp_field_text(json_object_get(status, "off"), "methods");
}

static json_t *describe(struct control_set *set, const json_t *probe)
{
    const char *pattern = jp_field_text(probe, "name");
    json_t *shown = json_pack("{ss}", "pattern", pattern);
    copy_fields(shown, probe, (const char *[]){"processUuid", "status", "reason", NULL});
    if (!field_is_true(probe, "open"))
        return shown;

    const json_t *summary = set->summary(set, jp_field_text(probe, "processUuid"));
    const json_t *patterns = json_object_get(json_object_get(summary, "agentStatus"), "patterns");
    const json_t *in_force = find_entry(patterns, "pattern", pattern);
    const char *doubt = doubt_about(probe, summary);
    if (doubt)
        json_object_update_new(shown, json_pack("{ss ss}", "status", "failed", "reason", doubt));
    else if (in_force && report_on(probe, summary))
        json_object_update_new(shown, json_pack("{ss sI}", "status", "on", "matched",
                                                (json_int_t)jp_field_integer(in_force, "matched")));
    return shown;
}

int probes_list(struct control_set *set, json_t *request, json_t **reply, struct jp_error *error)
{
    *reply = json_array();
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        const json_t *probe = json_array_get(set->controls, i);
        if (field_is(probe, "type", "probe") && !field_is_true(probe, "removed"))
            json_array_append_new(*reply, describe(set, probe));
    }
    return 0;
}

static size_t count_open(struct control_set *set, const char *process_uuid)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        const json_t *probe = json_array_get(set->controls, i);
        count += field_is_true(probe, "open") && field_is(probe, "type", "probe") &&
                 field_is(probe, "processUuid", process_uuid);
    }
    return count;
}

static int switch_on(struct control_set *set, const char *pattern, const char *process_uuid)
{
    json_t *former = control_find(set, "probe", pattern, process_uuid);
    if (field_is_true(former, "open"))
        return 0;
    json_t *probe = control_create("probe", pattern, process_uuid);
    if (count_open(set, process_uuid) >= JP_MAX_PROBES)
        control_fail(probe, "the process has 16 probes already; switch one off first");
    probe_settle(probe, set->summary(set, process_uuid));
    if (!former)
        return json_array_append_new(set->controls, probe);
    json_object_clear(former);
    return json_object_update_new(former, probe);
}

static int switch_off(struct control_set *set, const char *pattern, const char *process_uuid)
{
    json_t *probe = control_find(set, "probe", pattern, process_uuid);
    return probe ? json_object_set_new(probe, "removed", json_true()) : 0;
}

int probes_switch(struct control_set *set, json_t *request, json_t **reply, struct jp_error *error)
{
    static const char *const known[] = {"processes", "pattern", "on", NULL};
    const char *pattern = jp_field_text(request, "pattern");
    const json_t *on = json_object_get(request, "on");
    if (!pattern || !json_is_boolean(on))
        return jp_fail(error, -EINVAL, "give 'pattern', a string, and 'on', true or false");
    if (jp_probe_validate(pattern))
        return jp_fail(error, -EINVAL, "%s", jp_probe_validate(pattern));
    const int result = targets_check(set, request, known, error);
    if (result != 0)
        return result;

    const json_t *processes = json_object_get(request, "processes");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const char *process_uuid = json_string_value(json_array_get(processes, i));
        if ((json_is_true(on) ? switch_on : switch_off)(set, pattern, process_uuid) != 0)
            return jp_fail(error, -ENOMEM, "out of memory");
    }
    return probes_list(set, request, reply, error);
}
