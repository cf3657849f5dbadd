/* The wall profile: a thread of the agent's that looks at all Java threads once a period. */
#include "jvm/jvm.h"
#include "jvm/virtual_threads.h"
#include "jvmpulse/clock.h"
#include "profilers/overhead_limit.h"
#include "profilers/sampler.h"
#include "profilers/wall_round.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#define THREAD_NAME "jvmpulse-wall"
#define LONGEST_STRETCH 8
/* What a window has reported cannot be taken back, so few stretches may cross its end. */
#define STRETCHES_PER_WINDOW 12
#define LONGEST_THINNED_ROUND_NS (100 * JP_NANOS_PER_MILLI)

/* Guards what follows, and the rounds. No thread of the application's takes it while it runs. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t period_changed;
static int64_t period;
static int64_t interval;
static int64_t last_round;

static _Atomic int64_t last_round_cpu;

/* How often each thread is looked at. */
static int64_t thinned_period(void)
{
    return period * overhead_limit_factor(THIN_WALL);
}

/*
 * Rare rounds would put the same error on every thread that starts or ends between two of them. So
 * beyond a point thinning leaves the rounds alone, and each takes a share of the threads.
 */
static uint32_t stride(void)
{
    uint32_t threads = 1;
    for (int64_t round = thinned_period(); round > JP_MAX(period, LONGEST_THINNED_ROUND_NS);
         round /= 2)
        threads *= 2;
    return threads;
}

static int64_t round_period(void)
{
    return thinned_period() / stride();
}

static uint32_t longest_stretch(void)
{
    const int64_t rounds = interval / thinned_period() / STRETCHES_PER_WINDOW;
    return (uint32_t)JP_MAX(JP_MIN(rounds, LONGEST_STRETCH), 1);
}

/* The budget would take a second without a round for calm, so such rounds are charged in parts. */
static bool rounds_are_rare(void)
{
    return round_period() > JP_NANOS_PER_SECOND;
}

static void charge_part_of_round(void)
{
    if (rounds_are_rare())
        overhead_limit_charge(THIN_WALL,
                              last_round_cpu * 1000 / (round_period() / JP_NANOS_PER_MILLI));
}

/*
 * Rounds come a little early or late at random, so as not to keep step with the application. After
 * a long round the rest is longer still, which leaves the lock to the drain.
 */
static int64_t next_round(unsigned *seed)
{
    const double factor = 0.8 + 0.4 * rand_r(seed) / RAND_MAX;
    const int64_t now = jp_monotonic_nanos();
    return JP_MAX(last_round + (int64_t)(factor * (double)round_period()),
                  now + (now - last_round));
}

/* The weight is the time that really passed, however late this round is. */
static void take_round(JNIEnv *jni)
{
    const int64_t now = jp_monotonic_nanos();
    wall_round(jni, now - last_round, longest_stretch(), stride());
    last_round = now;
}

/* Called with the lock, and returns with it once sampling has stopped. */
static void sample(JNIEnv *jni)
{
    unsigned seed = (unsigned)jp_monotonic_nanos();
    int64_t cpu_before = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    while (period) {
        if (!wait_until(&period_changed, &lock, next_round(&seed)) && period) {
            take_round(jni);
            const int64_t cpu = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
            last_round_cpu = cpu - cpu_before;
            if (!rounds_are_rare())
                overhead_limit_charge(THIN_WALL, last_round_cpu);
            cpu_before = cpu;
        }
    }
}

/* In the JVM only while it samples: an exiting JVM waits 300 ms for a thread in native code. */
static void run(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        while (period == 0)
            pthread_cond_wait(&period_changed, &lock);
        pthread_mutex_unlock(&lock);

        JNIEnv *jni = jvm_join(THREAD_NAME);
        if (!jni) {
            status_off("wall", "its thread could not join the JVM");
            return;
        }
        pthread_mutex_lock(&lock);
        sample(jni);
        pthread_mutex_unlock(&lock);
        (*jvm_vm())->DetachCurrentThread(jvm_vm());
    }
}

static bool start_thread(void)
{
    static bool started;
    if (started)
        return true;
    wait_init(&period_changed);
    pthread_t thread;
    started = cost_start_thread(THREAD_NAME, run, NULL, &thread) == 0;
    if (!started)
        status_off("wall", "its thread could not be started");
    return started;
}

static void stop(JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    if (period) {
        take_round(jni);
        wall_forget();
        period = 0;
        pthread_cond_signal(&period_changed);
    }
    pthread_mutex_unlock(&lock);
}

static void start(JNIEnv *jni, const struct options *options)
{
    stop(jni);
    if (options->wall_ns == 0 || !samples_start(JP_KIND_WALL, options, options->wall_ns) ||
        !sampler_start(jni, "wall") || !start_thread())
        return;
    pthread_mutex_lock(&lock);
    period = options->wall_ns;
    interval = options->interval_ns;
    last_round = jp_monotonic_nanos();
    pthread_cond_signal(&period_changed);
    pthread_mutex_unlock(&lock);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    pthread_mutex_lock(&lock);
    wall_flush();
    const bool sampling = period != 0;
    pthread_mutex_unlock(&lock);
    if (sampling && virtual_threads_in_use(jni))
        status_off("unmountedThreads",
                   "the wall profile shows a virtual thread only while it is on a carrier");
    samples_drain(JP_KIND_WALL, jni, window, sink);
}

const struct profiler wall_profiler = {
    .name = "wall",
    .start = start,
    .drain = drain,
    .tick = charge_part_of_round,
    .stop = stop,
};
