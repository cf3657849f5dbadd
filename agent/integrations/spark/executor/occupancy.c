#include "integrations/spark/executor/occupancy.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

static const char *const size_fields[SIZE_FIGURES] = {
    [SIZE_CORES] = "cores",
    [SIZE_TASK_CPUS] = "taskCpus",
    [SIZE_HEAP_BYTES] = "heapBytes",
    [SIZE_OVERHEAD_BYTES] = "overheadBytes",
    [SIZE_OFF_HEAP_BYTES] = "offHeapBytes",
    [SIZE_PYTHON_BYTES] = "pythonBytes",
    [SIZE_CONTAINER_BYTES] = "containerBytes",
    [SIZE_DYNAMIC_ALLOCATION] = "dynamicAllocation",
    [SIZE_LOCAL] = "local",
};

void occupancy_advance(struct occupancy *occupancy, int64_t now_ns, size_t tasks)
{
    const int64_t elapsed = occupancy->is_up ? now_ns - occupancy->counted_until_ns : 0;
    occupancy->counted_until_ns = now_ns;
    occupancy->up_ns += elapsed;
    occupancy->idle_ns += occupancy->tasks ? 0 : elapsed;
    occupancy->task_ns += occupancy->tasks * elapsed;
    occupancy->tasks = (int64_t)tasks;
    occupancy->peak_tasks = JP_MAX(occupancy->peak_tasks, occupancy->tasks);
}

struct occupancy occupancy_cut(struct occupancy *occupancy, int64_t now_ns)
{
    occupancy_advance(occupancy, now_ns, (size_t)occupancy->tasks);
    const struct occupancy cut = *occupancy;
    occupancy->up_ns = occupancy->idle_ns = occupancy->task_ns = 0;
    occupancy->peak_tasks = occupancy->tasks;
    return cut;
}

static json_int_t millis_up_to(int64_t nanos, int64_t most_ms)
{
    return JP_MIN((nanos + JP_NANOS_PER_MILLI / 2) / JP_NANOS_PER_MILLI, most_ms);
}

/* The cut comes a moment after the window's end, so the times are kept within its length. */
void occupancy_emit(const struct occupancy *cut, const struct window *window,
                    struct record_sink *sink)
{
    if (!cut->up_ns)
        return;
    const json_int_t up_ms = millis_up_to(cut->up_ns, window->end_ms - window->start_ms);
    json_t *record =
        json_pack("{sI sI sI sI sI sI}", "startMillis", (json_int_t)window->start_ms, "endMillis",
                  (json_int_t)window->end_ms, "upMillis", up_ms, "taskMillis",
                  millis_up_to(cut->task_ns, up_ms * cut->peak_tasks), "idleMillis",
                  millis_up_to(cut->idle_ns, up_ms), "peakTasks", (json_int_t)cut->peak_tasks);
    for (size_t i = 0; i < SIZE_FIGURES; i++)
        if (cut->size[i] >= 0)
            json_object_set_new(record, size_fields[i], json_integer(cut->size[i]));
    sink_emit(sink, "SparkExecutor", record);
}
