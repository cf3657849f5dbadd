/*
 * Runs ("profile now") and probes ("time this method"). All their state is in the store. These
 * return 0, -EINVAL for a wrong request, -ENOENT for an unknown name, or a failure of the store.
 */
#pragma once

#include "jvmpulse/buffer.h"
#include "store/store.h"

enum control_action {
    CONTROL_LIST_RUNS,
    CONTROL_START_RUN,
    CONTROL_STOP_RUN, /* Its request is {"id": ID}. */
    CONTROL_LIST_PROBES,
    CONTROL_SWITCH_PROBE,
};

/* docs/control.md describes the requests and replies. The caller frees `*reply`. */
int controls_perform(struct store *store, enum control_action action, json_t *request,
                     json_t **reply, struct jp_error *error);

/*
 * After a process's POST: takes note of what it has reported, and writes its desired state.
 * `service` is what the batch said of the process, or NULL.
 */
int controls_write_desired_state(struct store *store, const char *process_uuid, const char *service,
                                 struct jp_buffer *out, struct jp_error *error);
