/*
 * A run is one control for each of its processes, all with the run's id as their name. A failure
 * that is only inferred from silence is shown but not stored, so that a late report corrects it.
 */
#include "control/runs.h"

#include "jvmpulse/clock.h"
#include "support/random_id.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_SECONDS 30
#define NOT_PICKED_UP "the agent never picked the run up"

static bool has_reported(const json_t *run)
{
    return !field_is(run, "status", "pending");
}

static bool is_too_late_to_start(const json_t *run, const json_t *summary)
{
    return !has_reported(run) && target_is_overdue(summary, jp_field_integer(run, "createdMillis"));
}

static void take_report(json_t *run, const json_t *report)
{
    const bool ended =
        field_is(report, "status", "finished") || field_is(report, "status", "failed");
    if (!ended && !field_is(report, "status", "running"))
        return;
    copy_fields(run, report,
                (const char *[]){"status", "reason", "startMillis", "endMillis", NULL});
    json_object_set_new(run, "open", json_boolean(!ended));
}

void run_settle(json_t *run, const json_t *summary)
{
    take_report(run, target_report(summary, "runs", "id", jp_field_text(run, "name")));
    if (!field_is_true(run, "open"))
        return;
    if (target_ended(summary))
        control_fail(run, target_ended(summary));
    else if (!json_object_get(run, "sentMillis") && is_too_late_to_start(run, summary))
        control_fail(run, NOT_PICKED_UP);
}

/* Of an open run: why it seems to have failed, or NULL. */
static const char *doubt_about(const json_t *run, const json_t *summary)
{
    if (target_silent(summary))
        return target_silent(summary);
    const int64_t sent = jp_field_integer(run, "sentMillis");
    if (!has_reported(run))
        return sent && target_is_overdue(summary, sent) ? NOT_PICKED_UP : NULL;
    const int64_t due = sent + jp_field_integer(run, "durationSeconds") * 1000;
    return target_is_overdue(summary, due) ? "the agent never reported the end of the run" : NULL;
}

/* A run that is under way stays in the desired state: leaving it out is what stops it. */
void run_add_to_desired(json_t *run, const json_t *summary, struct jp_desired_state *desired)
{
    if (field_is_true(run, "stop") || is_too_late_to_start(run, summary))
        return;
    struct jp_desired_run *wanted = &desired->run;
    (void)snprintf(wanted->id, sizeof(wanted->id), "%s", jp_field_text(run, "name"));
    (void)snprintf(wanted->mode, sizeof(wanted->mode), "%s", jp_field_text(run, "mode"));
    wanted->period = jp_field_integer(run, "period");
    wanted->seconds = jp_field_integer(run, "durationSeconds");
    if (!has_reported(run))
        json_object_set_new(run, "sentMillis", json_integer(jp_epoch_millis()));
}

static json_t *describe_part(struct control_set *set, const json_t *run)
{
    json_t *part = json_object();
    copy_fields(
        part, run,
        (const char *[]){"processUuid", "status", "reason", "startMillis", "endMillis", NULL});
    const char *doubt = field_is_true(run, "open")
                            ? doubt_about(run, set->summary(set, jp_field_text(run, "processUuid")))
                            : NULL;
    if (doubt)
        json_object_update_new(part, json_pack("{ss ss}", "status", "failed", "reason", doubt));
    return part;
}

static bool is_under_way(const json_t *part)
{
    return field_is(part, "status", "pending") || field_is(part, "status", "running");
}

/* A run is running while any part is, and has failed only if all have. */
static void add_part(json_t *whole, json_t *part)
{
    json_t *parts = json_object_get(whole, "processes");
    const bool is_first = json_array_size(parts) == 0;
    if (is_under_way(part))
        json_object_set_new(whole, "status", json_string("running"));
    else if (is_first ||
             (field_is(whole, "status", "failed") && !field_is(part, "status", "failed")))
        copy_fields(whole, part, (const char *[]){"status", "reason", NULL});
    if (!field_is(whole, "status", "failed"))
        json_object_del(whole, "reason");
    json_array_append_new(parts, part);
}

/* Newest first. `id` is NULL for all. */
static json_t *describe_runs(struct control_set *set, const char *id)
{
    json_t *runs = json_array();
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        const json_t *run = json_array_get(set->controls, i);
        if (!field_is(run, "type", "run") || (id && !field_is(run, "name", id)))
            continue;
        json_t *whole = find_entry(runs, "id", jp_field_text(run, "name"));
        if (!whole) {
            whole = json_pack("{ss s[]}", "id", jp_field_text(run, "name"), "processes");
            copy_fields(
                whole, run,
                (const char *[]){"mode", "kind", "rate", "durationSeconds", "createdMillis", NULL});
            if (json_array_insert_new(runs, 0, whole) != 0)
                continue;
        }
        add_part(whole, describe_part(set, run));
    }
    return runs;
}

static int describe_run(struct control_set *set, const char *id, json_t **reply,
                        struct jp_error *error)
{
    json_auto_t *runs = describe_runs(set, id);
    *reply = json_incref(json_array_get(runs, 0));
    return *reply ? 0 : jp_fail(error, -ENOENT, "there is no run '%.64s'", id);
}

int runs_list(struct control_set *set, json_t *request, json_t **reply, struct jp_error *error)
{
    *reply = describe_runs(set, NULL);
    return 0;
}

static void read_mode(const json_t *request, struct jp_desired_run *wanted)
{
    const char *mode =
        json_object_get(request, "mode") ? jp_field_text(request, "mode") : jp_run_modes[0].name;
    for (size_t i = 0; mode && mode[i] && i + 1 < sizeof(wanted->mode); i++)
        wanted->mode[i] = (char)tolower((unsigned char)mode[i]);
}

/* Returns the rate as text, if the mode has one. What is wrong leaves a period out of range. */
static const char *read_rate(const json_t *request, struct jp_desired_run *wanted)
{
    const struct jp_run_mode *mode = jp_run_mode_find(wanted->mode);
    const json_t *given = json_object_get(request, "rate");
    const bool is_absent = !given || json_is_null(given) || field_is(request, "rate", "");
    if (!mode || (is_absent && !mode->parse_rate))
        return NULL;
    const char *rate = is_absent ? mode->default_rate : json_string_value(given);
    if (!rate || !mode->parse_rate || mode->parse_rate(rate, &wanted->period) != 0)
        wanted->period = -1;
    return rate;
}

/* The fields that all parts of a new run share. */
static int read_request(const json_t *request, json_t **fields, struct jp_error *error)
{
    const json_t *seconds = json_object_get(request, "durationSeconds");
    struct jp_desired_run wanted = {.seconds =
                                        seconds ? json_integer_value(seconds) : DEFAULT_SECONDS};
    read_mode(request, &wanted);
    const char *rate = read_rate(request, &wanted);
    if (jp_run_validate(&wanted))
        return jp_fail(error, -EINVAL, "%s", jp_run_validate(&wanted));
    *fields = json_pack("{ss ss ss? sI sI}", "mode", wanted.mode, "kind",
                        jp_run_mode_find(wanted.mode)->kind, "rate", rate, "period",
                        (json_int_t)wanted.period, "durationSeconds", (json_int_t)wanted.seconds);
    return *fields ? 0 : jp_fail(error, -ENOMEM, "out of memory");
}

static const char *obstacle_in(struct control_set *set, const char *process_uuid)
{
    const json_t *summary = set->summary(set, process_uuid);
    const char *permission = target_permission(summary);
    if (target_ended(summary) || target_silent(summary))
        return target_ended(summary) ? target_ended(summary) : target_silent(summary);
    if (permission && strcmp(permission, "off") == 0)
        return "the JVM runs with control=off";
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        const json_t *run = json_array_get(set->controls, i);
        if (field_is_true(run, "open") && field_is(run, "type", "run") &&
            field_is(run, "processUuid", process_uuid) && !doubt_about(run, summary))
            return "another run is under way in the process";
    }
    return NULL;
}

int runs_start(struct control_set *set, json_t *request, json_t **reply, struct jp_error *error)
{
    static const char *const known[] = {"processes", "mode", "rate", "durationSeconds", NULL};
    json_auto_t *fields = NULL;
    int result = read_request(request, &fields, error);
    if (result == 0)
        result = targets_check(set, request, known, error);
    if (result != 0)
        return result;

    const int64_t random = random_id(error);
    if (random < 0)
        return (int)random;
    char id[JP_RUN_ID_SIZE];
    (void)snprintf(id, sizeof(id), "%012" PRIx64, (uint64_t)random >> 15);

    const json_t *processes = json_object_get(request, "processes");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const char *process_uuid = json_string_value(json_array_get(processes, i));
        if (control_find(set, "run", id, process_uuid))
            continue;
        json_t *run = control_create("run", id, process_uuid);
        json_object_update(run, fields);
        control_fail(run, obstacle_in(set, process_uuid));
        if (json_array_append_new(set->controls, run) != 0)
            return jp_fail(error, -ENOMEM, "out of memory");
    }
    return describe_run(set, id, reply, error);
}

int runs_stop(struct control_set *set, json_t *request, json_t **reply, struct jp_error *error)
{
    const char *id = jp_field_text(request, "id");
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        json_t *run = json_array_get(set->controls, i);
        if (!field_is(run, "type", "run") || !field_is(run, "name", id) ||
            !field_is_true(run, "open"))
            continue;
        json_object_set_new(run, "stop", json_true());
        if (!json_object_get(run, "sentMillis"))
            control_fail(run, "the run was stopped before it began");
    }
    return describe_run(set, id ? id : "", reply, error);
}
