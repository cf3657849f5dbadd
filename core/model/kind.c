#include "jvmpulse/model/kind.h"

#include <string.h>

/* Pyroscope gets no object counts, since a profile counts only the objects that were sampled. */
const struct jp_kind jp_kinds[JP_KIND_COUNT + 1] = {
    [JP_KIND_CPU] =
        {
            .name = "cpu",
            .unit = "nanoseconds",
            .title = "CPU",
            .measure = "of CPU time",
            .meaning = "Where threads used the processor: width is CPU time, and the last frame of "
                       "a stack is the code that was running.",
            .when_empty = "No thread used enough CPU to be sampled",
            .why_empty = "the JVM was idle, or ran with cpu=off",
            .typical_weight = 10e6,
            .notable_weight = 500e6,
            .pprof = {{"cpu", "nanoseconds"}, {{"cpu", "nanoseconds"}}},
            .pyroscope_name = "process_cpu",
            .pyroscope = {{"cpu", "nanoseconds"}, {{"cpu", "nanoseconds"}}},
        },
    [JP_KIND_WALL] =
        {
            .name = "wall",
            .unit = "nanoseconds",
            .title = "Wall clock",
            .measure = "of thread time",
            .meaning = "Where threads spent their time, running or not: width is elapsed time "
                       "summed over threads, and the last frame is where a thread ran or waited.",
            .when_empty = "No thread was sampled",
            .why_empty = "no window starts in the range, or the JVM ran with wall=off",
            .typical_weight = 100e6,
            .notable_weight = 1e9,
            .pprof = {{"wall", "nanoseconds"}, {{"wall", "nanoseconds"}}},
            .pyroscope_name = "wall",
            .pyroscope = {{"wall", "nanoseconds"}, {{"wall", "nanoseconds"}}},
        },
    [JP_KIND_LOCK] =
        {
            .name = "lock",
            .unit = "nanoseconds",
            .title = "Locks",
            .measure = "waited for locks",
            .meaning = "Where threads waited for a lock that another thread held: width is time "
                       "waited, and the last frame is the lock's class.",
            .when_empty = "No thread had to wait for a lock",
            .why_empty = "no thread waited for a lock, or the JVM ran with lock=off",
            .typical_weight = 10e6,
            .notable_weight = 500e6,
            .pprof = {{"contentions", "count"}, {{"delay", "nanoseconds"}}},
            .pyroscope_name = "mutex",
            .pyroscope = {{"mutex", "count"}, {{"contentions", "count"}, {"delay", "nanoseconds"}}},
        },
    [JP_KIND_ALLOC] =
        {
            .name = "alloc",
            .unit = "bytes",
            .title = "Allocation",
            .measure = "allocated",
            .meaning = "Where heap memory was allocated, whether or not it is still in use: width "
                       "is bytes, and the last frame is the object's class.",
            .when_empty = "Too little was allocated to be sampled",
            .why_empty = "little was allocated, or the JVM ran with alloc=off",
            .typical_weight = 512 << 10,
            .notable_weight = 32 << 20,
            .pprof = {{"space", "bytes"}, {{"alloc_space", "bytes"}}},
            .pyroscope_name = "memory",
            .pyroscope = {{"space", "bytes"}, {{"alloc_in_new_tlab_bytes", "bytes"}}},
        },
    [JP_KIND_LIVE] =
        {
            .name = "live",
            .unit = "bytes",
            .is_level = true,
            .title = "Live heap",
            .measure = "still in the heap",
            .meaning = "Where the objects that have outlived a garbage collection were allocated, "
                       "as of each process's latest report in the range: width is bytes, and the "
                       "last frame is the object's class.",
            .when_empty = "No sampled object has outlived a collection",
            .why_empty =
                "no sampled object has outlived a collection, the range fell between two profiles, "
                "the heap of generational ZGC was under half full, or the JVM is JDK 8 or ran with "
                "live=off or alloc=off",
            .typical_weight = 512 << 10,
            .notable_weight = 32 << 20,
            .pprof = {{"space", "bytes"}, {{"inuse_space", "bytes"}}},
            .pyroscope_name = "memory",
            .pyroscope = {{"space", "bytes"}, {{"inuse_space", "bytes"}}},
        },
    [JP_KIND_HOLDER] =
        {
            .name = "holder",
            .unit = "nanoseconds",
            .title = "Lock holders",
            .measure = "that others waited",
            .meaning = "What threads were doing while they held a lock or a pooled connection that "
                       "others waited for: width is the time that the others waited, and the last "
                       "frame is the lock's class.",
            .when_empty = "No thread kept another waiting for a lock",
            .why_empty = "no thread waited for a lock, or the JVM ran with lock=off",
            .typical_weight = 10e6,
            .notable_weight = 500e6,
            .pprof = {{"holder_delay", "nanoseconds"}, {{"holder_delay", "nanoseconds"}}},
            .pyroscope_name = "holder",
            .pyroscope = {{"holder", "nanoseconds"}, {{"delay", "nanoseconds"}}},
        },
    [JP_KIND_EXCEPTION] =
        {
            .name = "exception",
            .unit = "count",
            .title = "Exceptions",
            .measure = "exceptions",
            .meaning = "Where exceptions were made, whether or not they were caught: width is "
                       "their number, and the last frame is the exception's class.",
            .when_empty = "No exception was seen",
            .why_empty = "no exception with a stack trace was made, or the JVM ran with "
                         "exceptions=off",
            .typical_weight = 1,
            .notable_weight = 100,
            .pprof = {{"exceptions", "count"}, {{"exceptions", "count"}}},
            .pyroscope_name = "exception",
            .pyroscope = {{"exception", "count"}, {{"exception", "count"}}},
        },
    [JP_KIND_NATIVE] =
        {
            .name = "native",
            .unit = "bytes",
            .is_level = true,
            .title = "Native memory",
            .measure = "not yet freed",
            .meaning = "Where the memory outside the Java heap that is not yet freed was "
                       "allocated, as of each process's latest report in the range: width is "
                       "bytes, and the last frame is the code that asked for them.",
            .when_empty = "No sampled native allocation is still in use",
            .why_empty = "no sampled native allocation is still in use, or the JVM ran with "
                         "native=off or an agent that is too old",
            .typical_weight = 512 << 10,
            .notable_weight = 32 << 20,
            .pprof = {{"space", "bytes"}, {{"native_inuse_space", "bytes"}}},
            .pyroscope_name = "native_memory",
            .pyroscope = {{"space", "bytes"}, {{"inuse_space", "bytes"}}},
        },
    [JP_KIND_PYTHON] =
        {
            .name = "python",
            .unit = "nanoseconds",
            .title = "Python CPU",
            .measure = "of Python CPU time",
            .meaning = "The CPU time of PySpark's worker processes, by the task that each served: "
                       "width is CPU time, and Python's own functions are not shown.",
            .when_empty = "No Python worker used CPU for a Spark task",
            .why_empty = "no Spark task used a Python worker, or the JVM ran with cpu=off or an "
                         "agent that is too old",
            .typical_weight = 10e6,
            .notable_weight = 500e6,
            .pprof = {{"python_cpu", "nanoseconds"}, {{"python_cpu", "nanoseconds"}}},
            .pyroscope_name = "python_cpu",
            .pyroscope = {{"cpu", "nanoseconds"}, {{"cpu", "nanoseconds"}}},
        },
};

const struct jp_kind *jp_kind_find(const char *name)
{
    for (const struct jp_kind *kind = jp_kinds; name && kind->name; kind++)
        if (strcmp(kind->name, name) == 0)
            return kind;
    return NULL;
}
