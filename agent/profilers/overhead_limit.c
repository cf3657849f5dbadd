#include "profilers/overhead_limit.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "support/cost.h"
#include "support/status.h"

#define MAX_FACTOR 64
/*
 * Thinning begins when the excess over the limit adds up to this many seconds' allowance. That lets
 * one-off work pass, such as reading symbols.
 */
#define GRACE_SECONDS 10.0
/* The other overhead comes in bursts at the ends of windows, so it is averaged over this time. */
#define AVERAGE_SECONDS 20.0
/* A rate is doubled again once there has been room for that for this long. */
#define RECOVERY_SECONDS 3.0
/* A kind that takes a smaller share of the limit is not why it is exceeded, and is left alone. */
#define LEAST_SHARE 0.25
/* There is room for a doubled rate if the overhead then stays under this share of the limit. */
#define SAFE_SHARE 0.75

static double expected_overhead(const struct thinning *thinning, const struct overhead *overhead)
{
    double total = thinning->average_other;
    for (int i = 0; i < JP_KIND_COUNT; i++)
        total += overhead->kinds[i];
    return total;
}

/* Returns false if thinning cannot help any further. */
static bool thin_costliest(struct thinning *thinning, struct overhead *overhead)
{
    int costliest = -1;
    double most = overhead->limit * LEAST_SHARE;
    for (int i = 0; i < JP_KIND_COUNT; i++) {
        if (overhead->kinds[i] > most && 1U << thinning->halvings[i] < MAX_FACTOR) {
            costliest = i;
            most = overhead->kinds[i];
        }
    }
    if (costliest < 0)
        return false;
    thinning->halvings[costliest]++;
    overhead->kinds[costliest] /= 2;
    return true;
}

/* The cheapest thinned kind that could be sampled twice as often, or -1. */
static int find_affordable(const struct thinning *thinning, const struct overhead *overhead)
{
    const double room = overhead->limit * SAFE_SHARE - expected_overhead(thinning, overhead);
    double least = JP_MAX(room, overhead->limit * LEAST_SHARE * SAFE_SHARE / 2);
    int cheapest = -1;
    for (int i = 0; i < JP_KIND_COUNT; i++) {
        if (thinning->halvings[i] > 0 && overhead->kinds[i] < least) {
            cheapest = i;
            least = overhead->kinds[i];
        }
    }
    return cheapest;
}

void overhead_limit_step(struct thinning *thinning, struct overhead overhead)
{
    const double sampling = expected_overhead(thinning, &overhead) - thinning->average_other;
    const double excess = (sampling + overhead.other - overhead.limit) * overhead.seconds;
    const double grace = overhead.limit * GRACE_SECONDS;
    thinning->excess_seconds = JP_MIN(JP_MAX(thinning->excess_seconds + excess, 0), grace);
    thinning->average_other +=
        (overhead.other - thinning->average_other) * JP_MIN(overhead.seconds / AVERAGE_SECONDS, 1);

    const int affordable = find_affordable(thinning, &overhead);
    thinning->seconds_with_room =
        affordable < 0 ? 0 : thinning->seconds_with_room + overhead.seconds;
    if (affordable >= 0 && thinning->seconds_with_room >= RECOVERY_SECONDS)
        thinning->halvings[affordable]--;
    while (thinning->excess_seconds >= grace &&
           expected_overhead(thinning, &overhead) > overhead.limit &&
           thin_costliest(thinning, &overhead))
        continue;
}

struct reading {
    int64_t time;
    int64_t process;
    int64_t agent;
    int64_t kinds[JP_KIND_COUNT];
};

struct kind_overhead kind_overheads[JP_KIND_COUNT];

/* Of the process's CPU time, or of one core if that is more. 0 if there is no limit. */
static double limit_share;
static bool was_given[JP_KIND_COUNT];
static struct thinning thinning;
static struct reading last;
static int64_t highest_factors[JP_KIND_COUNT]; /* Since the last status. */

static struct reading take_reading(void)
{
    struct reading now = {
        jp_monotonic_nanos(), jp_clock_nanos(CLOCK_PROCESS_CPUTIME_ID), cost_cpu(), {0}};
    for (int i = 0; i < JP_KIND_COUNT; i++)
        now.kinds[i] = kind_overheads[i].cpu_ns;
    return now;
}

static struct overhead overhead_until(const struct reading *now)
{
    const double nanos = (double)JP_MAX(now->time - last.time, 1);
    struct overhead overhead = {
        .seconds = nanos / JP_NANOS_PER_SECOND,
        .limit = limit_share * JP_MAX((double)(now->process - last.process) / nanos, 1),
        .other = (double)(now->agent - last.agent) / nanos,
    };
    for (int i = 0; i < JP_KIND_COUNT; i++) {
        overhead.kinds[i] = (double)(now->kinds[i] - last.kinds[i]) / nanos;
        overhead.other -= overhead.kinds[i];
    }
    return overhead;
}

static void publish(void)
{
    for (int i = 0; i < JP_KIND_COUNT; i++) {
        if (was_given[i] && thinning.halvings[i] > kind_overheads[i].halvings)
            status_warn("sampling less often than the option %s asks while the agent is over its "
                        "budget of CPU time; weights stay true. Raise budget, or set budget=off",
                        jp_kinds[i].name);
        kind_overheads[i].halvings = thinning.halvings[i];
        highest_factors[i] = JP_MAX(highest_factors[i], overhead_limit_factor(i));
    }
}

static void start(JNIEnv *jni, const struct options *options)
{
    limit_share = (double)options->budget / 10000;
    for (int i = 0; i < JP_KIND_COUNT; i++) {
        was_given[i] = options_was_given(options, jp_kinds[i].name);
        highest_factors[i] = 1;
    }
    thinning = (struct thinning){0};
    last = take_reading();
    publish();
}

static void tick(void)
{
    if (limit_share == 0)
        return;
    const struct reading now = take_reading();
    overhead_limit_step(&thinning, overhead_until(&now));
    last = now;
    publish();
}

static void describe(json_t *status)
{
    json_t *thinned = json_object();
    for (int i = 0; i < JP_KIND_COUNT; i++) {
        if (highest_factors[i] > 1)
            json_object_set_new(thinned, jp_kinds[i].name, json_integer(highest_factors[i]));
        highest_factors[i] = overhead_limit_factor(i);
    }
    json_object_set_new(status, "thinned", thinned);
}

const struct profiler overhead_limit_profiler = {
    .name = "overhead_limit",
    .start = start,
    .tick = tick,
    .describe = describe,
};
