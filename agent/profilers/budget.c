#include "profilers/budget.h"

#include "jvmpulse/clock.h"
#include "support/cost.h"
#include "support/status.h"

struct reading {
    int64_t time;
    int64_t process;
    int64_t agent;
    int64_t kinds[THINNED_KINDS];
};

static const char *const option_names[THINNED_KINDS] = {
    [THIN_CPU] = "cpu", [THIN_WALL] = "wall", [THIN_ALLOC] = "alloc"};

struct budget_account budget_accounts[THINNED_KINDS];

static double share; /* 0 if there is no budget. */
static bool was_given[THINNED_KINDS];
static struct thinning thinning;
static struct reading last;
static int64_t most_factors[THINNED_KINDS]; /* Since the last status. */

static struct reading take_reading(void)
{
    struct reading now = {
        jp_monotonic_nanos(), jp_clock_nanos(CLOCK_PROCESS_CPUTIME_ID), cost_cpu(), {0}};
    for (int i = 0; i < THINNED_KINDS; i++)
        now.kinds[i] = budget_accounts[i].nanos;
    return now;
}

static struct spending spending_until(const struct reading *now)
{
    const double nanos = (double)JP_MAX(now->time - last.time, 1);
    struct spending spending = {
        .seconds = nanos / JP_NANOS_PER_SECOND,
        .allowed = share * JP_MAX((double)(now->process - last.process) / nanos, 1),
        .rest = (double)(now->agent - last.agent) / nanos,
    };
    for (int i = 0; i < THINNED_KINDS; i++) {
        spending.kinds[i] = (double)(now->kinds[i] - last.kinds[i]) / nanos;
        spending.rest -= spending.kinds[i];
    }
    return spending;
}

static void publish(void)
{
    for (int i = 0; i < THINNED_KINDS; i++) {
        if (was_given[i] && thinning.halvings[i] > budget_accounts[i].halvings)
            status_warn("sampling less often than the option %s asks while the agent is over its "
                        "budget of CPU time; weights stay true. Raise budget, or set budget=off",
                        option_names[i]);
        budget_accounts[i].halvings = thinning.halvings[i];
        most_factors[i] = JP_MAX(most_factors[i], budget_factor(i));
    }
}

static void start(JNIEnv *jni, const struct options *options)
{
    share = (double)options->budget / 10000;
    for (int i = 0; i < THINNED_KINDS; i++) {
        was_given[i] = options_was_given(options, option_names[i]);
        most_factors[i] = 1;
    }
    thinning = (struct thinning){0};
    last = take_reading();
    publish();
}

static void tick(void)
{
    if (share == 0)
        return;
    const struct reading now = take_reading();
    thinning_step(&thinning, spending_until(&now));
    last = now;
    publish();
}

static void describe(json_t *status)
{
    json_t *thinned = json_object();
    for (int i = 0; i < THINNED_KINDS; i++) {
        if (most_factors[i] > 1)
            json_object_set_new(thinned, option_names[i], json_integer(most_factors[i]));
        most_factors[i] = budget_factor(i);
    }
    json_object_set_new(status, "thinned", thinned);
}

const struct profiler budget_profiler = {
    .name = "budget",
    .start = start,
    .tick = tick,
    .describe = describe,
};
