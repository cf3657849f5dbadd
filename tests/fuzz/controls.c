/*
 * Each line is a record of one process, or a body for /v1/runs or /v1/probes. Whatever the
 * collector accepts must become a desired state that the agent can read.
 */
#include "common/input.h"
#include "control/probes.h"
#include "control/runs.h"
#include "jvmpulse/clock.h"
#include "select/process.h"

#include <errno.h>
#include <string.h>

#define PROCESS "p1"

static json_t *summary;

static const json_t *lend_summary(struct control_set *set, const char *process_uuid)
{
    return json_object_size(summary) > 0 && strcmp(process_uuid, PROCESS) == 0 ? summary : NULL;
}

static void perform(control_step *step, struct control_set *set, json_t *request)
{
    json_auto_t *reply = NULL;
    struct jp_error error = {0};
    const int result = step(set, request, &reply, &error);
    REQUIRE(result == 0 ? reply != NULL : (result == -EINVAL || result == -ENOENT) && *error.text);
}

static void take_line(struct control_set *set, const char *line)
{
    struct jp_record record __attribute__((cleanup(jp_record_free))) = {0};
    if (jp_record_parse(line, strlen(line), &record, &(struct jp_error){0}) == 0) {
        record.epoch_millis = jp_epoch_millis(); /* Or the process would seem to have vanished. */
        REQUIRE(process_summary_add(summary, &record) == 0);
        return;
    }
    json_auto_t *body = json_loads(line, 0, NULL);
    if (json_is_object(body))
        perform(json_object_get(body, "pattern") ? probes_switch : runs_start, set, body);
}

/* Run ids are random, so each run takes the name that the seeds report on. */
static void settle_and_add(json_t *control, struct jp_desired_state *desired)
{
    const bool is_run = field_is(control, "type", "run");
    if (is_run)
        json_object_set_new(control, "name", json_string("5f1c"));
    if (field_is_true(control, "open"))
        (is_run ? run_settle : probe_settle)(control, summary);
    if (is_run && field_is_true(control, "open"))
        run_add_to_desired(control, summary, desired);
}

static void check_desired_state(struct control_set *set)
{
    struct jp_desired_state desired = {0};
    for (size_t i = 0; i < json_array_size(set->controls); i++)
        settle_and_add(json_array_get(set->controls, i), &desired);
    probes_wanted(set, PROCESS, NULL, &desired.probes);
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    jp_desired_state_write(&desired, PROCESS, &text);
    struct jp_desired_state read;
    REQUIRE(jp_desired_state_parse(text.data, text.size, PROCESS, &read));
    REQUIRE(read.probes.count == desired.probes.count && read.run.period == desired.run.period);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct control_set set = {.controls = json_array(), .summary = lend_summary};
    summary = json_object();
    for (struct input input = {bytes, size}; input.size > 0;) {
        JP_AUTO_FREE char *line = input_take(&input, '\n');
        take_line(&set, line);
        check_desired_state(&set);
    }
    perform(runs_list, &set, NULL);
    perform(probes_list, &set, NULL);
    json_auto_t *stop = json_pack("{ss}", "id", "5f1c");
    perform(runs_stop, &set, stop);
    json_decref(set.controls);
    json_decref(summary);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    return mutate_json_lines(bytes, size, capacity, 0, seed);
}
