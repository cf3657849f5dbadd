/* An executor's size and how busy it is, for the record SparkExecutor. It has no lock. */
#pragma once

#include "support/record_sink.h"

/* In the order in which JvmpulseSparkSize.of() gives them. A negative one is not known. */
enum size_figure {
    SIZE_CORES,
    SIZE_TASK_CPUS,
    SIZE_HEAP_BYTES,
    SIZE_OVERHEAD_BYTES,
    SIZE_OFF_HEAP_BYTES,
    SIZE_PYTHON_BYTES,
    SIZE_CONTAINER_BYTES,
    SIZE_DYNAMIC_ALLOCATION,
    SIZE_LOCAL,
    SIZE_FIGURES,
};

/* Starts as {0}. Change `is_up` only after occupancy_advance(). */
struct occupancy {
    int64_t size[SIZE_FIGURES];
    bool is_up;
    int64_t tasks;
    int64_t counted_until_ns;
    /* In this window. */
    int64_t up_ns;
    int64_t idle_ns;
    int64_t task_ns;
    int64_t peak_tasks;
};

/* Counts the time until now, and takes on the number of tasks that run from now on. */
void occupancy_advance(struct occupancy *occupancy, int64_t now_ns, size_t tasks);

/* Returns the window's figures, and begins the next. */
struct occupancy occupancy_cut(struct occupancy *occupancy, int64_t now_ns);

/* Emits nothing for a window without an executor. */
void occupancy_emit(const struct occupancy *cut, const struct window *window,
                    struct record_sink *sink);
