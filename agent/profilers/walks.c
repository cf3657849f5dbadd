/* Gives the stack walker its place among the profilers, ahead of those that use it. */
#include "hotspot/walker.h"
#include "profilers/sampling.h"

static void load(const struct options *options)
{
    walker_load(options->exact_positions);
}

static void start(JNIEnv *jni, const struct options *options)
{
    walker_start(jni, options->walker, options->cpu_ns || options->wall_ns);
}

static void describe(json_t *status)
{
    json_object_set_new(status, "walker", json_string(walker.uses_tables ? "vm" : "agct"));
    json_object_set_new(status, "walks", json_integer((json_int_t)walker.walks));
    json_object_set_new(status, "brokenWalks", json_integer((json_int_t)walker.broken_walks));
}

const struct profiler walks_profiler = {
    .name = "walks",
    .load = load,
    .start = start,
    .tick = walker_tick,
    .describe = describe,
};
