#include "runtime/overlay.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "runtime/lifecycle.h"
#include "runtime/report.h"
#include "support/status.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Probes outlive the last reply that asked for them by this long, or by three windows. */
#define PROBE_LEASE_NS (JP_RUN_MAX_SECONDS * JP_NANOS_PER_SECOND)
#define NOT_APPLIED "the agent could not change its settings"

static struct jp_desired_state in_force;
static int64_t run_deadline;
static int64_t probe_deadline;

static bool has_run(void)
{
    return in_force.run.id[0] != '\0';
}

/* Made of a checked mode and a number, so no text of the collector's is read as an option. */
static void put_overrides(const struct options *own, const struct jp_desired_run *run,
                          struct jp_buffer *out)
{
    const struct jp_run_mode *mode = jp_run_mode_find(run->mode);
    if (mode->parse_rate)
        jp_buffer_printf(out, "%s=%" PRId64 "%s", mode->kind, run->period, mode->unit);
    else
        jp_buffer_printf(out, "%s=on", mode->kind);
    if (strcmp(mode->name, "itimer") == 0)
        jp_buffer_puts(out, ",cpu_engine=itimer");
    else if (strcmp(mode->name, "cpu") == 0 && own->cpu_engine == CPU_ENGINE_ITIMER)
        jp_buffer_puts(out, ",cpu_engine=auto");
}

static bool apply(const struct options *own, const struct jp_desired_state *orders)
{
    JP_AUTO_BUFFER struct jp_buffer overrides = {0};
    if (orders->run.id[0])
        put_overrides(own, &orders->run, &overrides);
    if (overrides.failed || !control_overlay(overrides.data, orders))
        return false;
    in_force = *orders;
    return true;
}

static void end_run(const struct options *own, const char *failure)
{
    const struct jp_desired_run run = in_force.run;
    if (apply(own, &(struct jp_desired_state){.probes = in_force.probes}))
        report_run_ended(run.id, failure);
    else
        run_deadline = jp_monotonic_nanos() + JP_NANOS_PER_SECOND;
}

/* Whether a profile works in this JVM shows only once it has been started. */
static json_t *obstacle_to(const struct jp_desired_run *run)
{
    const char *kind = jp_run_mode_find(run->mode)->kind;
    json_t *reason = status_why_off(kind);
    return reason || strcmp(kind, "alloc") != 0 ? reason : status_why_off("allocStacks");
}

static void start_run(const struct options *own, const struct jp_desired_run *run)
{
    const char *refusal =
        own->control == CONTROL_OFF ? "the JVM runs with control=off" : jp_run_validate(run);
    if (!refusal && !apply(own, &(struct jp_desired_state){*run, in_force.probes}))
        refusal = NOT_APPLIED;
    if (refusal) {
        report_run_ended(run->id, refusal);
        return;
    }
    json_auto_t *obstacle = obstacle_to(run);
    if (obstacle) {
        end_run(own, json_string_value(obstacle));
        return;
    }
    report_run_started(run->id);
    run_deadline = jp_monotonic_nanos() + run->seconds * JP_NANOS_PER_SECOND;
}

static void follow_run(const struct options *own, const struct jp_desired_run *wanted)
{
    if (has_run() && strcmp(in_force.run.id, wanted->id) != 0)
        end_run(own, NULL);
    if (!has_run() && wanted->id[0] && !report_knows_run(wanted->id))
        start_run(own, wanted);
}

static const char *probe_refusal(const struct options *own, const char *pattern)
{
    return own->control == CONTROL_ALL ? jp_probe_validate(pattern)
                                       : "timing a method needs a JVM that runs with control=all";
}

static bool are_in_force(const struct jp_desired_probes *probes)
{
    for (size_t i = 0; i < probes->count; i++)
        if (strcmp(probes->patterns[i], in_force.probes.patterns[i]) != 0)
            return false;
    return probes->count == in_force.probes.count;
}

static void follow_probes(const struct options *own, const struct jp_desired_probes *wanted)
{
    struct jp_desired_state next = {.run = in_force.run};
    for (size_t i = 0; i < wanted->count; i++)
        if (!probe_refusal(own, wanted->patterns[i]))
            memcpy(next.probes.patterns[next.probes.count++], wanted->patterns[i],
                   sizeof(wanted->patterns[i]));
    const bool applied = are_in_force(&next.probes) || apply(own, &next);
    const int64_t lease = JP_MAX(PROBE_LEASE_NS, 3 * own->interval_ns);
    probe_deadline = jp_monotonic_nanos() + (applied ? lease : JP_NANOS_PER_SECOND);

    json_t *outcomes = json_array();
    for (size_t i = 0; i < wanted->count; i++) {
        const char *refusal = applied ? probe_refusal(own, wanted->patterns[i]) : NOT_APPLIED;
        json_array_append_new(outcomes, json_pack("{so ss ss*}", "pattern",
                                                  jp_json_cstring(wanted->patterns[i]), "status",
                                                  refusal ? "failed" : "on", "reason", refusal));
    }
    report_probes(outcomes);
}

static void notice_takeover(void)
{
    if (control_has_overlay())
        return;
    if (has_run())
        report_run_ended(in_force.run.id, "jvmpulse attach changed the settings during the run");
    in_force = (struct jp_desired_state){0};
}

static void advance(const struct options *own, const struct jp_desired_state *orders)
{
    static const struct jp_desired_probes no_probes;
    if (has_run() && jp_monotonic_nanos() >= run_deadline)
        end_run(own, NULL);
    if (orders) {
        follow_probes(own, &orders->probes);
        follow_run(own, &orders->run);
    } else if (jp_monotonic_nanos() >= probe_deadline) {
        follow_probes(own, &no_probes);
    }
    report_publish();
}

int64_t overlay_step(const struct jp_desired_state *orders)
{
    /* The person who asked reads AgentStatus; the application's stderr is no place for this. */
    JP_AUTO_BUFFER struct jp_buffer unheard = {0};
    status_relay(&unheard);
    const struct options *own = control_take_turn();
    notice_takeover();
    if (own)
        advance(own, orders);
    control_end_turn();
    status_relay(NULL);
    return JP_MIN(has_run() ? run_deadline : INT64_MAX,
                  in_force.probes.count > 0 ? probe_deadline : INT64_MAX);
}
