#include "control/controls.h"

#include "control/probes.h"
#include "control/runs.h"
#include "control/services.h"

#include <errno.h>

static const json_t *summary_for(struct control_set *set, const json_t *control)
{
    const char *process_uuid = jp_field_text(control, "processUuid");
    return process_uuid ? set->summary(set, process_uuid) : NULL;
}

static void settle_all(struct control_set *set)
{
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        json_t *control = json_array_get(set->controls, i);
        if (!field_is_true(control, "open"))
            continue;
        if (field_is(control, "type", "run"))
            run_settle(control, summary_for(set, control));
        else
            probe_settle(control, summary_for(set, control));
    }
}

struct performance {
    struct control_editor editor;
    control_step *step;
    json_t *request;
    json_t *reply;
};

static int perform(struct control_editor *editor, struct control_set *set, struct jp_error *error)
{
    struct performance *self = (struct performance *)editor;
    json_decref(self->reply);
    self->reply = NULL;
    settle_all(set);
    const int result = self->step(set, self->request, &self->reply, error);
    return result == 0 && !self->reply ? jp_fail(error, -ENOMEM, "out of memory") : result;
}

/* A mistyped service would wait for ever. One that has left the store can still be switched off. */
static int check_probe_request(struct store *store, json_t *request, struct jp_error *error)
{
    const json_t *services = json_object_get(request, "services");
    const int result = probes_check_request(request, error);
    return result == 0 && services && field_is_true(request, "on")
               ? services_check_known(store, services, error)
               : result;
}

int controls_perform(struct store *store, enum control_action action, json_t *request,
                     json_t **reply, struct jp_error *error)
{
    static control_step *const steps[] = {
        [CONTROL_LIST_RUNS] = runs_list,        [CONTROL_START_RUN] = runs_start,
        [CONTROL_STOP_RUN] = runs_stop,         [CONTROL_LIST_PROBES] = probes_list,
        [CONTROL_SWITCH_PROBE] = probes_switch,
    };
    struct performance performance = {{perform}, steps[action], request, NULL};
    int result = action == CONTROL_SWITCH_PROBE ? check_probe_request(store, request, error) : 0;
    if (result == 0)
        result = store_edit_controls(store, NULL, &performance.editor, error);
    /* Outside the edit, which would hold up the agents' batches meanwhile. */
    if (result == 0 && (action == CONTROL_LIST_PROBES || action == CONTROL_SWITCH_PROBE))
        result = services_expand_probes(store, &performance.reply, error);
    *reply = performance.reply;
    return result;
}

struct briefing {
    struct control_editor editor;
    const char *process_uuid;
    const char *service;
    struct jp_desired_state desired;
};

static int brief(struct control_editor *editor, struct control_set *set, struct jp_error *error)
{
    struct briefing *self = (struct briefing *)editor;
    self->desired = (struct jp_desired_state){0};
    settle_all(set);
    for (size_t i = 0; i < json_array_size(set->controls); i++) {
        json_t *control = json_array_get(set->controls, i);
        if (field_is_true(control, "open") && field_is(control, "type", "run"))
            run_add_to_desired(control, summary_for(set, control), &self->desired);
    }
    probes_wanted(set, self->process_uuid, self->service, &self->desired.probes);
    return 0;
}

int controls_write_desired_state(struct store *store, const char *process_uuid, const char *service,
                                 struct jp_buffer *out, struct jp_error *error)
{
    struct briefing briefing = {
        .editor = {brief}, .process_uuid = process_uuid, .service = service};
    const int result = store_edit_controls(store, process_uuid, &briefing.editor, error);
    if (result != 0)
        return result;
    jp_desired_state_write(&briefing.desired, process_uuid, out);
    return out->failed ? jp_fail(error, -ENOMEM, "out of memory") : 0;
}
