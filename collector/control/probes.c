/*
 * A process's probe is a control whose name is its pattern. It stays open until it is switched off
 * or has failed. A service's probe is one control, however many processes come and go: what each is
 * to time, and how it fares, is worked out whenever that is asked.
 */
#include "control/probes.h"

#include "jvmpulse/clock.h"
#include "select/process.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Of all services together. Each POST of an agent reads them. */
#define MAX_SERVICE_PROBES 256
#define PROCESS_IS_FULL "the process has 16 probes already; switch one off first"

bool is_service_probe(const json_t *control)
{
    return field_is(control, "type", CONTROL_SERVICE_PROBE);
}

static const char *pattern_of(const json_t *probe)
{
    return jp_field_text(probe, is_service_probe(probe) ? "pattern" : "name");
}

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
    return target_report(summary, "probes", "pattern", pattern_of(probe));
}

void probe_settle(json_t *probe, const json_t *summary)
{
    control_fail(probe, obstacle_in(summary));
}

static bool includes(const struct jp_desired_probes *probes, const char *pattern)
{
    for (size_t i = 0; i < probes->count; i++)
        if (strcmp(probes->patterns[i], pattern) == 0)
            return true;
    return false;
}

static bool reaches(struct control_set *set, const json_t *probe, const char *process_uuid,
                    const char *service)
{
    if (field_is_true(probe, "removed"))
        return false;
    if (!is_service_probe(probe))
        return field_is(probe, "type", "probe") && field_is_true(probe, "open") &&
               field_is(probe, "processUuid", process_uuid);
    if (service && !field_is(probe, "service", service))
        return false;
    const json_t *summary = set->summary(set, process_uuid);
    return field_is(probe, "service", jp_field_text(summary, "service")) &&
           target_permission(summary) && !obstacle_in(summary);
}

void probes_wanted(struct control_set *set, const char *process_uuid, const char *service,
                   struct jp_desired_probes *out)
{
    out->count = 0;
    for (size_t i = 0; i < json_array_size(set->controls) && out->count < JP_MAX_PROBES; i++) {
        const json_t *probe = json_array_get(set->controls, i);
        if (reaches(set, probe, process_uuid, service) && !includes(out, pattern_of(probe)))
            (void)snprintf(out->patterns[out->count++], sizeof(out->patterns[0]), "%s",
                           pattern_of(probe));
    }
}

/* Why the agent has not reported on a probe, or NULL if it has yet to. */
static const char *doubt_about_unreported(const json_t *probe, const json_t *summary)
{
    const int64_t since = JP_MAX(jp_field_integer(probe, "createdMillis"),
                                 jp_field_integer(summary, SUMMARY_FIRST_ARRIVAL));
    if (!target_is_overdue(summary, since))
        return NULL;
    return json_array_size(target_reports(summary, "probes")) >= JP_MAX_PROBES
               ? PROCESS_IS_FULL
               : "the agent has not picked the probe up";
}

/* Of a probe that is wanted: why it does not work at present, or NULL. */
static const char *doubt_about(const json_t *probe, const json_t *summary)
{
    const json_t *report = report_on(probe, summary);
    if (obstacle_in(summary))
        return obstacle_in(summary);
    if (target_silent(summary))
        return target_silent(summary);
    if (!report)
        return doubt_about_unreported(probe, summary);
    if (field_is(report, "status", "failed"))
        return jp_field_text(report, "reason");
    const json_t *status = json_object_get(summary, "agentStatus");
    return jp_field_text(json_object_get(status, "off"), "methods");
}

/* Leaves a probe that is still pending as it is. */
static void show_progress(json_t *shown, const json_t *probe, const json_t *summary)
{
    const json_t *patterns = json_object_get(json_object_get(summary, "agentStatus"), "patterns");
    const json_t *in_force = find_entry(patterns, "pattern", pattern_of(probe));
    const char *doubt = doubt_about(probe, summary);
    if (doubt)
        json_object_update_new(shown, json_pack("{ss ss}", "status", "failed", "reason", doubt));
    else if (in_force && report_on(probe, summary))
        json_object_update_new(shown, json_pack("{ss sI}", "status", "on", "matched",
                                                (json_int_t)jp_field_integer(in_force, "matched")));
}

static json_t *describe(struct control_set *set, const json_t *probe)
{
    json_t *shown = json_pack("{ss}", "pattern", pattern_of(probe));
    copy_fields(shown, probe, (const char *[]){"processUuid", "status", "reason", NULL});
    if (field_is_true(probe, "open"))
        show_progress(shown, probe, set->summary(set, jp_field_text(probe, "processUuid")));
    return shown;
}

json_t *service_probe_describe(const json_t *probe, const json_t *summary)
{
    json_t *shown = json_pack("{ss ss* ss ss}", "pattern", pattern_of(probe), "processUuid",
                              jp_field_text(summary, "processUuid"), "service",
                              jp_field_text(probe, "service"), "status", "pending");
    if (summary)
        show_progress(shown, probe, summary);
    else
        json_object_set_new(shown, "reason", json_string("no process of the service is live"));
    return shown;
}

int probes_list(struct control_set *set, json_t *request, json_t **reply, struct jp_error *error)
{
    *reply = json_array();
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        json_t *probe = json_array_get(set->controls, i);
        if (field_is_true(probe, "removed"))
            continue;
        if (is_service_probe(probe))
            json_array_append(*reply, probe);
        else if (field_is(probe, "type", "probe"))
            json_array_append_new(*reply, describe(set, probe));
    }
    return 0;
}

/* `target` is a process's UUID or a service's name. */
typedef int probe_switch(struct control_set *set, const char *pattern, const char *target,
                         struct jp_error *error);

static int allocated(int result, struct jp_error *error)
{
    return result == 0 ? 0 : jp_fail(error, -ENOMEM, "out of memory");
}

static int mark_removed(json_t *probe, struct jp_error *error)
{
    return allocated(json_object_set_new(probe, "removed", json_true()), error);
}

static json_t *find_service_probe(struct control_set *set, const char *pattern, const char *service)
{
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        json_t *probe = json_array_get(set->controls, i);
        if (is_service_probe(probe) && field_is(probe, "service", service) &&
            field_is(probe, "pattern", pattern))
            return probe;
    }
    return NULL;
}

static int process_on(struct control_set *set, const char *pattern, const char *process_uuid,
                      struct jp_error *error)
{
    json_t *former = control_find(set, "probe", pattern, process_uuid);
    if (field_is_true(former, "open"))
        return 0;
    json_t *probe = control_create("probe", pattern, process_uuid);
    struct jp_desired_probes wanted;
    probes_wanted(set, process_uuid, NULL, &wanted);
    if (wanted.count == JP_MAX_PROBES && !includes(&wanted, pattern))
        control_fail(probe, PROCESS_IS_FULL);
    probe_settle(probe, set->summary(set, process_uuid));
    if (!former)
        return allocated(json_array_append_new(set->controls, probe), error);
    json_object_clear(former);
    return allocated(json_object_update_new(former, probe), error);
}

static int process_off(struct control_set *set, const char *pattern, const char *process_uuid,
                       struct jp_error *error)
{
    json_t *probe = control_find(set, "probe", pattern, process_uuid);
    if (probe)
        return mark_removed(probe, error);
    const char *service = jp_field_text(set->summary(set, process_uuid), "service");
    if (find_service_probe(set, pattern, service))
        return jp_fail(error, -EINVAL,
                       "the probe is set for the whole service '%.200s'; switch it off for that",
                       service);
    return 0;
}

static int service_on(struct control_set *set, const char *pattern, const char *service,
                      struct jp_error *error)
{
    if (find_service_probe(set, pattern, service))
        return 0;
    size_t of_all = 0;
    size_t of_this = 0;
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        const json_t *probe = json_array_get(set->controls, i);
        of_all += is_service_probe(probe);
        of_this += is_service_probe(probe) && field_is(probe, "service", service);
    }
    if (of_this >= JP_MAX_PROBES)
        return jp_fail(error, -EINVAL,
                       "the service '%.200s' has %d probes already; switch one off first", service,
                       JP_MAX_PROBES);
    if (of_all >= MAX_SERVICE_PROBES)
        return jp_fail(error, -EINVAL, "%d probes are set for services; switch one off first",
                       MAX_SERVICE_PROBES);
    /* No pattern has an equals sign, so the name is unique. */
    json_t *probe = json_pack("{ss ss++ ss ss ss sI}", "type", CONTROL_SERVICE_PROBE, "name",
                              pattern, "=", service, "processUuid", "", "pattern", pattern,
                              "service", service, "createdMillis", (json_int_t)jp_epoch_millis());
    return allocated(json_array_append_new(set->controls, probe), error);
}

/* Also where the probe was set for single processes of the service. */
static int service_off(struct control_set *set, const char *pattern, const char *service,
                       struct jp_error *error)
{
    json_t *whole = find_service_probe(set, pattern, service);
    int result = whole ? mark_removed(whole, error) : 0;
    for (size_t i = 0; result == 0 && i < json_array_size(set->controls); i++) {
        json_t *probe = json_array_get(set->controls, i);
        if (field_is(probe, "type", "probe") && field_is(probe, "name", pattern) &&
            field_is(set->summary(set, jp_field_text(probe, "processUuid")), "service", service))
            result = mark_removed(probe, error);
    }
    return result;
}

static const char *const request_fields[] = {"processes", "services", "pattern", "on", NULL};

static int check_services(json_t *request, struct jp_error *error)
{
    const json_t *services = json_object_get(request, "services");
    const size_t count = json_array_size(services);
    if (json_object_get(request, "processes"))
        return jp_fail(error, -EINVAL, "give 'processes' or 'services', not both");
    if (count == 0 || count > MAX_SERVICE_PROBES)
        return jp_fail(error, -EINVAL, "'services' must list from 1 to %d services",
                       MAX_SERVICE_PROBES);
    for (size_t i = 0; i < count; i++)
        if (json_string_length(json_array_get(services, i)) == 0)
            return jp_fail(error, -EINVAL, "each of 'services' must be the name of a service");
    return request_check_fields(request, request_fields, error);
}

int probes_check_request(json_t *request, struct jp_error *error)
{
    const char *pattern = jp_field_text(request, "pattern");
    if (!pattern || !json_is_boolean(json_object_get(request, "on")))
        return jp_fail(error, -EINVAL, "give 'pattern', a string, and 'on', true or false");
    if (jp_probe_validate(pattern))
        return jp_fail(error, -EINVAL, "%s", jp_probe_validate(pattern));
    return json_object_get(request, "services") ? check_services(request, error) : 0;
}

int probes_switch(struct control_set *set, json_t *request, json_t **reply, struct jp_error *error)
{
    const json_t *services = json_object_get(request, "services");
    int result = probes_check_request(request, error);
    if (result == 0 && !services)
        result = targets_check(set, request, request_fields, error);

    const bool on = field_is_true(request, "on");
    probe_switch *apply =
        services ? (on ? service_on : service_off) : (on ? process_on : process_off);
    const json_t *targets = services ? services : json_object_get(request, "processes");
    for (size_t i = 0; result == 0 && i < json_array_size(targets); i++)
        result = apply(set, jp_field_text(request, "pattern"),
                       json_string_value(json_array_get(targets, i)), error);
    return result == 0 ? probes_list(set, request, reply, error) : result;
}
