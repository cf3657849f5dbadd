#include "runtime/remote.h"

#include "jvm/identity.h"
#include "jvmpulse/text.h"
#include "runtime/windows.h"
#include "settings/snapshot.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Probes outlive the last reply that asked for them by this long, or by three windows. */
#define PROBE_LEASE_NS (JP_RUN_MAX_SECONDS * JP_NANOS_PER_SECOND)
#define RETRY_NS JP_NANOS_PER_SECOND
#define NOT_APPLIED "the agent could not change its settings"

enum {
    REMEMBERED_RUNS = 1024,
    REPORTED_RUNS = 4,
};

/* The latest desired state, on its way from a sender's thread. It replaces any earlier one. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    bool has_thread;
    bool unread;
    struct jp_desired_state desired;
} inbox = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* All that follows belongs to the thread that calls remote_reconcile(). */
static struct jp_desired_state applied;
static int64_t run_deadline;
static int64_t probe_deadline;

/* The value of `control` in AgentStatus. */
static struct {
    json_t *runs; /* Oldest first. */
    json_t *probes;
    bool changed;
} report;

/* The runs that were started or refused. A reply may still ask for one, which must not restart. */
static char seen_runs[REMEMBERED_RUNS][JP_RUN_ID_SIZE];
static size_t seen_run_count;

static bool has_seen_run(const char *id)
{
    for (size_t i = 0; i < JP_MIN(seen_run_count, (size_t)REMEMBERED_RUNS); i++)
        if (strcmp(seen_runs[i], id) == 0)
            return true;
    return false;
}

/* Finds or adds the run's entry. Runs do not overlap, so an entry that exists is the last. */
static json_t *report_entry(const char *id)
{
    if (!report.runs)
        report.runs = json_array();
    if (!has_seen_run(id)) {
        (void)snprintf(seen_runs[seen_run_count++ % REMEMBERED_RUNS], JP_RUN_ID_SIZE, "%s", id);
        if (json_array_size(report.runs) == REPORTED_RUNS)
            json_array_remove(report.runs, 0);
        json_array_append_new(report.runs, json_pack("{ss}", "id", id));
    }
    report.changed = true;
    return json_array_get(report.runs, json_array_size(report.runs) - 1);
}

static void report_run_started(const char *id)
{
    json_t *run = report_entry(id);
    json_object_set_new(run, "status", json_string("running"));
    json_object_set_new(run, "startMillis", json_integer(jp_epoch_millis()));
}

/* A NULL `failure` means that the run finished. A run that failed need not have started. */
static void report_run_ended(const char *id, const char *failure)
{
    json_t *run = report_entry(id);
    json_object_set_new(run, "status", json_string(failure ? "failed" : "finished"));
    if (failure)
        json_object_set_new(run, "reason", jp_json_cstring(failure));
    if (json_object_get(run, "startMillis"))
        json_object_set_new(run, "endMillis", json_integer(jp_epoch_millis()));
}

/* Takes over the array. */
static void report_probes(json_t *probes)
{
    report.changed |=
        report.probes ? !json_equal(report.probes, probes) : json_array_size(probes) > 0;
    json_decref(report.probes);
    report.probes = probes;
}

static void send_report_if_changed(void)
{
    if (!report.changed)
        return;
    report.changed = false;
    status_control(json_pack("{so* so*}", "runs", json_deep_copy(report.runs), "probes",
                             json_deep_copy(report.probes)));
    windows_send_status();
}

static bool has_run(const struct jp_desired_state *state)
{
    return state->run.id[0] != '\0';
}

static bool is_empty(const struct jp_desired_state *state)
{
    return !has_run(state) && state->probes.count == 0;
}

/* Uses only a validated mode and a number, so no text of the collector's is read as an option. */
static void write_overrides(const struct jp_desired_run *run, struct jp_buffer *out)
{
    const struct jp_run_mode *mode = jp_run_mode_find(run->mode);
    if (mode->parse_rate)
        jp_buffer_printf(out, "%s=%" PRId64 "%s", mode->kind, run->period, mode->unit);
    else
        jp_buffer_printf(out, "%s=on", mode->kind);
    if (strcmp(mode->name, "itimer") == 0)
        jp_buffer_puts(out, ",cpu_engine=itimer");
    else if (strcmp(mode->name, "cpu") == 0 && settings_local()->cpu_engine == CPU_ENGINE_ITIMER)
        jp_buffer_puts(out, ",cpu_engine=auto");
}

/* NULL on failure. The way back to the local settings allocates nothing, so it cannot fail. */
static const struct options *settings_for(const struct jp_desired_state *state)
{
    if (is_empty(state))
        return settings_local();
    JP_AUTO_BUFFER struct jp_buffer overrides = {0};
    if (has_run(state))
        write_overrides(&state->run, &overrides);
    return overrides.failed ? NULL : settings_with_remote_overrides(overrides.data, state);
}

/* Returns false if nothing has changed. */
static bool apply(const struct jp_desired_state *state)
{
    const struct options *next = settings_for(state);
    if (!next || !windows_change(next))
        return false;
    applied = *state;
    return true;
}

static void end_run(const char *failure)
{
    const struct jp_desired_run run = applied.run;
    if (apply(&(struct jp_desired_state){.probes = applied.probes}))
        report_run_ended(run.id, failure);
    else
        run_deadline = jp_monotonic_nanos() + RETRY_NS;
}

/* Whether a profiler works in this JVM shows only once it has been started. NULL if it does. */
static json_t *why_profiler_is_off(const struct jp_desired_run *run)
{
    const char *kind = jp_run_mode_find(run->mode)->kind;
    json_t *reason = status_why_off(kind);
    return reason || strcmp(kind, "alloc") != 0 ? reason : status_why_off("allocStacks");
}

static void start_run(const struct jp_desired_run *run)
{
    const char *refusal = settings_local()->control == CONTROL_OFF ? "the JVM runs with control=off"
                                                                   : jp_run_validate(run);
    if (!refusal && !apply(&(struct jp_desired_state){*run, applied.probes}))
        refusal = NOT_APPLIED;
    if (refusal) {
        report_run_ended(run->id, refusal);
        return;
    }
    json_auto_t *reason = why_profiler_is_off(run);
    if (reason) {
        end_run(json_string_value(reason));
        return;
    }
    report_run_started(run->id);
    run_deadline = jp_monotonic_nanos() + run->seconds * JP_NANOS_PER_SECOND;
}

static void reconcile_run(const struct jp_desired_run *desired)
{
    if (has_run(&applied) && strcmp(applied.run.id, desired->id) != 0)
        end_run(NULL);
    if (!has_run(&applied) && desired->id[0] && !has_seen_run(desired->id))
        start_run(desired);
}

/* Returns NULL if this JVM takes the probe, or else the reason why not. */
static const char *validate_probe(const char *pattern)
{
    return settings_local()->control == CONTROL_ALL
               ? jp_probe_validate(pattern)
               : "timing a method needs a JVM that runs with control=all";
}

static bool are_applied(const struct jp_desired_probes *probes)
{
    for (size_t i = 0; i < probes->count; i++)
        if (strcmp(probes->patterns[i], applied.probes.patterns[i]) != 0)
            return false;
    return probes->count == applied.probes.count;
}

static void reconcile_probes(const struct jp_desired_probes *desired)
{
    struct jp_desired_state next = {.run = applied.run};
    for (size_t i = 0; i < desired->count; i++)
        if (!validate_probe(desired->patterns[i]))
            memcpy(next.probes.patterns[next.probes.count++], desired->patterns[i],
                   sizeof(desired->patterns[i]));
    const bool in_force = are_applied(&next.probes) || apply(&next);
    const int64_t lease_ns = JP_MAX(PROBE_LEASE_NS, 3 * settings_local()->interval_ns);
    probe_deadline = jp_monotonic_nanos() + (in_force ? lease_ns : RETRY_NS);

    json_t *outcomes = json_array();
    for (size_t i = 0; i < desired->count; i++) {
        const char *refusal = in_force ? validate_probe(desired->patterns[i]) : NOT_APPLIED;
        json_array_append_new(outcomes, json_pack("{so ss ss*}", "pattern",
                                                  jp_json_cstring(desired->patterns[i]), "status",
                                                  refusal ? "failed" : "on", "reason", refusal));
    }
    report_probes(outcomes);
}

/* A change or a stop by `jvmpulse attach` ends the remote overrides without telling this thread. */
static void forget_ended_overrides(void)
{
    if (settings_current() != settings_local() && !windows_are_stopped())
        return;
    if (has_run(&applied))
        report_run_ended(applied.run.id, "jvmpulse attach changed the settings during the run");
    applied = (struct jp_desired_state){0};
}

static void reconcile(const struct jp_desired_state *desired)
{
    static const struct jp_desired_probes no_probes;
    if (has_run(&applied) && jp_monotonic_nanos() >= run_deadline)
        end_run(NULL);
    if (desired) {
        reconcile_probes(&desired->probes);
        reconcile_run(&desired->run);
    } else if (jp_monotonic_nanos() >= probe_deadline) {
        reconcile_probes(&no_probes);
    }
    send_report_if_changed();
}

int64_t remote_reconcile(const struct jp_desired_state *desired)
{
    /* The person who asked reads AgentStatus, so keep the messages from the application's stderr.
     */
    JP_AUTO_BUFFER struct jp_buffer discarded = {0};
    status_relay(&discarded);
    settings_lock();
    forget_ended_overrides();
    if (!windows_are_stopped())
        reconcile(desired);
    settings_unlock();
    status_relay(NULL);
    return JP_MIN(has_run(&applied) ? run_deadline : INT64_MAX,
                  applied.probes.count > 0 ? probe_deadline : INT64_MAX);
}

/* Returns false if no reply has come by the deadline. */
static bool await_desired_state(int64_t deadline, struct jp_desired_state *out)
{
    pthread_mutex_lock(&inbox.lock);
    while (!inbox.unread && wait_until(&inbox.arrived, &inbox.lock, deadline))
        continue;
    const bool received = inbox.unread;
    *out = inbox.desired;
    inbox.unread = false;
    pthread_mutex_unlock(&inbox.lock);
    return received;
}

/* The sender's thread cannot do this: a silent collector could hold it past the end of a run. */
static void run_thread(void *unused)
{
    struct jp_desired_state desired;
    for (int64_t deadline = INT64_MAX;;)
        deadline = remote_reconcile(await_desired_state(deadline, &desired) ? &desired : NULL);
}

static bool start_thread(void)
{
    wait_init(&inbox.arrived);
    pthread_t thread;
    const int error = cost_start_thread("jvmpulse-orders", run_thread, NULL, &thread);
    if (error)
        status_warn("cannot start a thread for the collector's orders (%s)", strerror(-error));
    else
        pthread_detach(thread);
    return !error;
}

void remote_receive(const char *body, size_t size)
{
    struct jp_desired_state desired;
    if (!jp_desired_state_parse(body, size, identity_uuid(), &desired))
        return;
    pthread_mutex_lock(&inbox.lock);
    if (!inbox.has_thread && !is_empty(&desired))
        inbox.has_thread = start_thread();
    if (inbox.has_thread) {
        inbox.desired = desired;
        inbox.unread = true;
        pthread_cond_signal(&inbox.arrived);
    }
    pthread_mutex_unlock(&inbox.lock);
}
