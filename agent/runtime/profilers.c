#include "runtime/profilers.h"

/*
 * Every profiler, in the order in which they start and drain. NAME stands for NAME_profiler. The
 * overhead limit comes before the kinds that it thins, and the sampler before all that walk stacks.
 * Flink finds its tasks' jobs before the first sample.
 * Every kind drains between `calls` and `slow_calls`. `spark_tasks` is first because it measures
 * time up to its drain.
 */
// clang-format off
#define EACH_PROFILER(X) \
    X(spark_tasks) \
    X(metrics) \
    X(pauses) \
    X(pressure) \
    X(out_of_memory) \
    X(methods) \
    X(calls) \
    X(overhead_limit) \
    X(flink) \
    X(sampler) \
    X(cpu) \
    X(wall) \
    X(lock) \
    X(hooks) \
    X(exceptions) \
    X(alloc) \
    X(native) \
    X(spark_python) \
    X(spark_stages) \
    X(slow_calls)
// clang-format on

#define DECLARE_PROFILER(name) extern const struct profiler name##_profiler;
EACH_PROFILER(DECLARE_PROFILER)

#define PROFILER_ADDRESS(name) &name##_profiler,

const struct profiler *const profilers[] = {EACH_PROFILER(PROFILER_ADDRESS) NULL};
