#include "runtime/report.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/desired_state.h"
#include "jvmpulse/text.h"
#include "runtime/windows.h"
#include "support/status.h"

#include <stdio.h>
#include <string.h>

enum {
    REMEMBERED_RUNS = 1024,
    REPORTED_RUNS = 4,
};

static char seen[REMEMBERED_RUNS][JP_RUN_ID_SIZE];
static size_t seen_count;
static json_t *runs; /* Oldest first. */
static json_t *probes;
static bool changed;

bool report_knows_run(const char *id)
{
    for (size_t i = 0; i < JP_MIN(seen_count, (size_t)REMEMBERED_RUNS); i++)
        if (strcmp(seen[i], id) == 0)
            return true;
    return false;
}

/* Runs take turns, so one that is known is the last. */
static json_t *entry_for(const char *id)
{
    if (!runs)
        runs = json_array();
    if (!report_knows_run(id)) {
        (void)snprintf(seen[seen_count++ % REMEMBERED_RUNS], JP_RUN_ID_SIZE, "%s", id);
        if (json_array_size(runs) == REPORTED_RUNS)
            json_array_remove(runs, 0);
        json_array_append_new(runs, json_pack("{ss}", "id", id));
    }
    changed = true;
    return json_array_get(runs, json_array_size(runs) - 1);
}

void report_run_started(const char *id)
{
    json_t *run = entry_for(id);
    json_object_set_new(run, "status", json_string("running"));
    json_object_set_new(run, "startMillis", json_integer(jp_epoch_millis()));
}

void report_run_ended(const char *id, const char *failure)
{
    json_t *run = entry_for(id);
    json_object_set_new(run, "status", json_string(failure ? "failed" : "finished"));
    if (failure)
        json_object_set_new(run, "reason", jp_json_cstring(failure));
    if (json_object_get(run, "startMillis"))
        json_object_set_new(run, "endMillis", json_integer(jp_epoch_millis()));
}

void report_probes(json_t *latest)
{
    changed |= probes ? !json_equal(probes, latest) : json_array_size(latest) > 0;
    json_decref(probes);
    probes = latest;
}

void report_publish(void)
{
    if (!changed)
        return;
    changed = false;
    status_control(
        json_pack("{so* so*}", "runs", json_deep_copy(runs), "probes", json_deep_copy(probes)));
    windows_report();
}
