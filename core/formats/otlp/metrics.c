#include "jvmpulse/clock.h"
#include "jvmpulse/formats/record.h"
#include "jvmpulse/model/histogram.h"
#include "wire.h"

#include <string.h>

enum shape {
    GAUGE,
    LEVEL,  /* An UpDownCounter. */
    TOTAL,  /* A Counter, since the process began. */
    CHANGE, /* A Counter, within the window. */
    TALLY,  /* A histogram since the process began, of which only count and sum are known. */
    SPREAD, /* An exponential histogram, within the window. */
};

enum {
    TEMPORALITY_DELTA = 1,
    TEMPORALITY_CUMULATIVE = 2,
    MAX_ATTRIBUTES = 2
};

enum metric {
    MEMORY_USED,
    MEMORY_COMMITTED,
    MEMORY_LIMIT,
    GC_DURATION,
    THREAD_COUNT,
    CPU_TIME,
    CPU_COUNT,
    CPU_UTILIZATION,
    SYSTEM_CPU_UTILIZATION,
    BUFFER_USED,
    BUFFER_LIMIT,
    BUFFER_COUNT,
    PROCESS_MEMORY,
    MEMORY_PART,
    CHILDREN_MEMORY,
    PROCESS_DISK,
    METHOD_DURATION,
    METHOD_EXCEPTIONS,
    ENDPOINT_DURATION,
    ENDPOINT_EXCEPTIONS,
    AGENT_CPU,
    AGENT_MEMORY,
    AGENT_DROPPED,
    METRICS
};

static const struct definition {
    const char *name;
    enum shape shape;
    const char *unit;
    const char *description;
} definitions[METRICS] = {
    [MEMORY_USED] = {"jvm.memory.used", LEVEL, "By", "Memory in use in a pool."},
    [MEMORY_COMMITTED] = {"jvm.memory.committed", LEVEL, "By", "A pool's present size."},
    [MEMORY_LIMIT] = {"jvm.memory.limit", LEVEL, "By", "The most that a pool can hold."},
    [GC_DURATION] = {"jvm.gc.duration", TALLY, "s", "Time that garbage collections took."},
    [THREAD_COUNT] = {"jvm.thread.count", LEVEL, "{thread}", "Live platform threads."},
    [CPU_TIME] = {"jvm.cpu.time", TOTAL, "s", "CPU time of the process."},
    [CPU_COUNT] = {"jvm.cpu.count", LEVEL, "{cpu}", "Processors that the JVM may use."},
    [CPU_UTILIZATION] = {"jvm.cpu.recent_utilization", GAUGE, "1",
                         "The share of those processors that the process used."},
    [SYSTEM_CPU_UTILIZATION] = {"jvm.system.cpu.utilization", GAUGE, "1",
                                "The busy share of the host's CPUs."},
    [BUFFER_USED] = {"jvm.buffer.memory.used", LEVEL, "By", "Memory behind a pool's buffers."},
    [BUFFER_LIMIT] = {"jvm.buffer.memory.limit", LEVEL, "By", "Capacity of a pool's buffers."},
    [BUFFER_COUNT] = {"jvm.buffer.count", LEVEL, "{buffer}", "Buffers in a pool."},
    [PROCESS_MEMORY] = {"process.memory.usage", LEVEL, "By", "Resident memory of the process."},
    [MEMORY_PART] = {"jvmpulse.memory.resident", LEVEL, "By", "Resident memory by its use."},
    [CHILDREN_MEMORY] = {"jvmpulse.children.memory.usage", LEVEL, "By",
                         "Resident memory of the process's descendants."},
    [PROCESS_DISK] = {"process.disk.io", TOTAL, "By", "Bytes to and from storage."},
    [METHOD_DURATION] = {"jvmpulse.method.duration", SPREAD, "ns",
                         "Elapsed time of a timed method's calls."},
    [METHOD_EXCEPTIONS] = {"jvmpulse.method.exceptions", CHANGE, "{call}",
                           "Calls of a timed method that ended by exception."},
    [ENDPOINT_DURATION] = {"jvmpulse.endpoint.duration", SPREAD, "ns",
                           "Elapsed time of an endpoint's requests."},
    [ENDPOINT_EXCEPTIONS] = {"jvmpulse.endpoint.exceptions", CHANGE, "{request}",
                             "Requests that ended by exception."},
    [AGENT_CPU] = {"jvmpulse.agent.cpu.time", TOTAL, "s", "CPU time of the agent."},
    [AGENT_MEMORY] = {"jvmpulse.agent.memory.used", LEVEL, "By", "The agent's tables and queues."},
    [AGENT_DROPPED] = {"jvmpulse.agent.dropped", TOTAL, "{item}", "What the agent has lost."},
};

struct jp_otlp_metrics {
    struct jp_buffer points[METRICS];
};

/* Writes one record's points, each with the attributes that were last set. */
struct writer {
    struct jp_otlp_metrics *metrics;
    const struct jp_histogram *histogram;
    uint64_t process_start_nanos;
    uint64_t start_nanos;
    uint64_t end_nanos;
    size_t attribute_count;
    JpOtlp__Attribute *attributes[MAX_ATTRIBUTES];
    struct jp_otlp_pair rooms[MAX_ATTRIBUTES];
};

/* Attribute `place` becomes the last. */
static void set_attribute(struct writer *writer, size_t place, const char *key, const char *text)
{
    writer->attributes[place] = jp_otlp_attribute(&writer->rooms[place], key, text ? text : "");
    writer->attribute_count = place + 1;
}

static bool is_delta(enum shape shape)
{
    return shape == CHANGE || shape == SPREAD;
}

static void put_number(struct writer *writer, enum metric metric, JpOtlp__NumberPoint *point)
{
    const enum shape shape = definitions[metric].shape;
    point->start_nanos =
        is_delta(shape) || shape == GAUGE ? writer->start_nanos : writer->process_start_nanos;
    point->end_nanos = writer->end_nanos;
    point->n_attributes = writer->attribute_count;
    point->attributes = writer->attributes;
    JpOtlp__NumberSeries series = JP_OTLP__NUMBER_SERIES__INIT;
    series.point = point;
    jp_otlp_put(&writer->metrics->points[metric], &series.base);
}

/* In a record, a negative number stands for one that is unknown, or for no limit. */
static bool is_known(const json_t *value)
{
    return json_is_number(value) && json_number_value(value) >= 0;
}

static void put_whole(struct writer *writer, enum metric metric, const json_t *object,
                      const char *key)
{
    const json_t *value = json_object_get(object, key);
    JpOtlp__NumberPoint point = JP_OTLP__NUMBER_POINT__INIT;
    point.has_whole = true;
    point.whole = json_integer_value(value);
    if (json_is_integer(value) && is_known(value))
        put_number(writer, metric, &point);
}

static void put_real(struct writer *writer, enum metric metric, const json_t *object,
                     const char *key, double divisor)
{
    const json_t *value = json_object_get(object, key);
    JpOtlp__NumberPoint point = JP_OTLP__NUMBER_POINT__INIT;
    point.has_real = true;
    point.real = json_number_value(value) / divisor;
    if (is_known(value))
        put_number(writer, metric, &point);
}

/* The JVM tells no single collection's time, so the histogram has one bucket and no bounds. */
static void put_collections(struct writer *writer, const json_t *gc)
{
    if (!is_known(json_object_get(gc, "collectionCount")) ||
        !is_known(json_object_get(gc, "collectionTime")))
        return;
    set_attribute(writer, 0, "jvm.gc.name", jp_field_text(gc, "name"));
    JpOtlp__HistogramPoint point = JP_OTLP__HISTOGRAM_POINT__INIT;
    point.start_nanos = writer->process_start_nanos;
    point.end_nanos = writer->end_nanos;
    point.count = (uint64_t)jp_field_integer(gc, "collectionCount");
    point.sum = (double)jp_field_integer(gc, "collectionTime") / 1000;
    point.n_bucket_counts = 1;
    point.bucket_counts = &point.count;
    point.n_attributes = writer->attribute_count;
    point.attributes = writer->attributes;
    JpOtlp__HistogramSeries series = JP_OTLP__HISTOGRAM_SERIES__INIT;
    series.point = &point;
    jp_otlp_put(&writer->metrics->points[GC_DURATION], &series.base);
}

static void put_memory_pool(struct writer *writer, const json_t *pool)
{
    const char *type = jp_field_text(pool, "type");
    const bool heap = type && strcmp(type, "Heap memory") == 0;
    set_attribute(writer, 0, "jvm.memory.pool.name", jp_field_text(pool, "name"));
    set_attribute(writer, 1, "jvm.memory.type", heap ? "heap" : "non_heap");
    put_whole(writer, MEMORY_USED, pool, "usageUsed");
    put_whole(writer, MEMORY_COMMITTED, pool, "usageCommitted");
    put_whole(writer, MEMORY_LIMIT, pool, "usageMax");
}

static void put_buffer_pool(struct writer *writer, const json_t *pool)
{
    set_attribute(writer, 0, "jvm.buffer.pool.name", jp_field_text(pool, "name"));
    put_whole(writer, BUFFER_USED, pool, "memoryUsed");
    put_whole(writer, BUFFER_LIMIT, pool, "totalCapacity");
    put_whole(writer, BUFFER_COUNT, pool, "count");
}

static void put_memory_parts(struct writer *writer, json_t *parts)
{
    for (void *at = json_object_iter(parts); at; at = json_object_iter_next(parts, at)) {
        set_attribute(writer, 0, "jvmpulse.memory.part", json_object_iter_key(at));
        put_whole(writer, MEMORY_PART, parts, json_object_iter_key(at));
    }
}

static void put_cpu_and_memory(struct writer *writer, const json_t *record)
{
    put_real(writer, CPU_TIME, record, "processCpuTime", JP_NANOS_PER_SECOND);
    put_whole(writer, CPU_COUNT, record, "availableProcessors");
    put_real(writer, CPU_UTILIZATION, record, "processCpuLoad", 1);
    put_real(writer, SYSTEM_CPU_UTILIZATION, record, "systemCpuLoad", 1);
    put_whole(writer, PROCESS_MEMORY, record, "vmRSS");
    put_whole(writer, CHILDREN_MEMORY, json_object_get(record, "children"), "rssBytes");
    put_memory_parts(writer, json_object_get(record, "rssParts"));
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(record, "gc"), i, item)
        put_collections(writer, item);
    json_array_foreach (json_object_get(record, "memoryPools"), i, item)
        put_memory_pool(writer, item);
    json_array_foreach (json_object_get(record, "bufferPools"), i, item)
        put_buffer_pool(writer, item);
}

static void put_io(struct writer *writer, const json_t *record)
{
    const json_t *io = json_object_get(json_object_get(record, "self"), "io");
    set_attribute(writer, 0, "disk.io.direction", "read");
    put_whole(writer, PROCESS_DISK, io, "read_bytes");
    set_attribute(writer, 0, "disk.io.direction", "write");
    put_whole(writer, PROCESS_DISK, io, "write_bytes");
}

static void put_threads(struct writer *writer, const json_t *record)
{
    put_whole(writer, THREAD_COUNT, record, "liveThreadCount");
}

static void put_durations(struct writer *writer, enum metric metric, const json_t *record)
{
    const struct jp_histogram *histogram = writer->histogram;
    JpOtlp__Buckets buckets = JP_OTLP__BUCKETS__INIT;
    buckets.offset = histogram->offset;
    buckets.n_counts = histogram->length;
    buckets.counts = histogram->counts;
    JpOtlp__ExponentialPoint point = JP_OTLP__EXPONENTIAL_POINT__INIT;
    point.n_attributes = writer->attribute_count;
    point.attributes = writer->attributes;
    point.start_nanos = writer->start_nanos;
    point.end_nanos = writer->end_nanos;
    point.count = jp_histogram_count(histogram);
    point.sum = (double)jp_field_integer(record, "sumNanos");
    point.min = (double)jp_field_integer(record, "minNanos");
    point.max = (double)jp_field_integer(record, "maxNanos");
    point.scale = histogram->scale;
    point.zero_count = histogram->zero_count;
    point.positive = &buckets;
    JpOtlp__ExponentialSeries series = JP_OTLP__EXPONENTIAL_SERIES__INIT;
    series.point = &point;
    jp_otlp_put(&writer->metrics->points[metric], &series.base);
}

/* The unit stays nanoseconds: no bucket's bounds would be exact in seconds. */
static void put_method(struct writer *writer, const json_t *record)
{
    JP_AUTO_BUFFER struct jp_buffer name = {0};
    jp_buffer_printf(&name, "%s.%s", jp_field_text(record, "className"),
                     jp_field_text(record, "methodName"));
    if (name.failed) {
        writer->metrics->points[METHOD_DURATION].failed = true;
        return;
    }
    set_attribute(writer, 0, "code.function.name", name.data);
    set_attribute(writer, 1, "jvmpulse.method.descriptor", jp_field_text(record, "descriptor"));
    put_durations(writer, METHOD_DURATION, record);
    put_whole(writer, METHOD_EXCEPTIONS, record, "thrown");
}

static void put_endpoint(struct writer *writer, const json_t *record)
{
    set_attribute(writer, 0, "jvmpulse.endpoint", jp_field_text(record, "endpoint"));
    put_durations(writer, ENDPOINT_DURATION, record);
    put_whole(writer, ENDPOINT_EXCEPTIONS, record, "thrown");
}

static void put_status(struct writer *writer, const json_t *record)
{
    /* One sent between windows would give a second value for the last window's end. */
    if (writer->start_nanos == writer->end_nanos && !json_is_true(json_object_get(record, "final")))
        return;
    put_real(writer, AGENT_CPU, record, "agentCpuNanos", JP_NANOS_PER_SECOND);
    put_whole(writer, AGENT_MEMORY, record, "agentMemoryBytes");
    json_t *dropped = json_object_get(record, "dropped");
    for (void *at = json_object_iter(dropped); at; at = json_object_iter_next(dropped, at)) {
        set_attribute(writer, 0, "jvmpulse.loss", json_object_iter_key(at));
        put_whole(writer, AGENT_DROPPED, dropped, json_object_iter_key(at));
    }
}

static const struct {
    const char *type;
    void (*put)(struct writer *writer, const json_t *record);
} sources[] = {
    {"MethodLatency", put_method},
    {"CpuAndMemory", put_cpu_and_memory},
    {"IO", put_io},
    {"ThreadInfo", put_threads},
    {"AgentStatus", put_status},
    {"EndpointLatency", put_endpoint},
};

struct jp_otlp_metrics *jp_otlp_metrics_create(void)
{
    return calloc(1, sizeof(struct jp_otlp_metrics));
}

static void clear(struct jp_otlp_metrics *metrics)
{
    for (size_t i = 0; i < METRICS; i++)
        jp_buffer_free(&metrics->points[i]);
    *metrics = (struct jp_otlp_metrics){0};
}

void jp_otlp_metrics_destroy(struct jp_otlp_metrics *metrics)
{
    if (metrics)
        clear(metrics);
    free(metrics);
}

/* A buffer that failed counts, so that its loss is reported. */
size_t jp_otlp_metrics_bytes(const struct jp_otlp_metrics *metrics)
{
    size_t bytes = 0;
    for (size_t i = 0; i < METRICS; i++)
        bytes += metrics->points[i].size + metrics->points[i].failed;
    return bytes;
}

bool jp_otlp_metrics_add(struct jp_otlp_metrics *metrics, const char *type, const json_t *record,
                         const struct jp_histogram *histogram, int64_t process_start_millis)
{
    struct writer writer = {
        .metrics = metrics,
        .histogram = histogram,
        .process_start_nanos = (uint64_t)process_start_millis * JP_NANOS_PER_MILLI,
        .start_nanos = jp_otlp_nanos(record, "startMillis"),
        .end_nanos = jp_otlp_nanos(record, "endMillis"),
    };
    const size_t before = jp_otlp_metrics_bytes(metrics);
    for (size_t i = 0; i < JP_COUNT(sources); i++)
        if (strcmp(type, sources[i].type) == 0)
            sources[i].put(&writer, record);
    return jp_otlp_metrics_bytes(metrics) > before;
}

static void put_metric(const struct definition *definition, struct jp_buffer *points,
                       struct jp_buffer *out)
{
    const enum shape shape = definition->shape;
    JpOtlp__Aggregation aggregation = JP_OTLP__AGGREGATION__INIT;
    aggregation.temporality = is_delta(shape) ? TEMPORALITY_DELTA : TEMPORALITY_CUMULATIVE;
    aggregation.has_monotonic = aggregation.monotonic = shape == TOTAL || shape == CHANGE;
    if (shape != GAUGE)
        jp_otlp_put(points, &aggregation.base);

    JpOtlp__Metric metric = JP_OTLP__METRIC__INIT;
    metric.name = (char *)definition->name;
    metric.description = (char *)definition->description;
    metric.unit = (char *)definition->unit;
    metric.gauge = metric.sum = metric.histogram = metric.exponential_histogram =
        jp_otlp_bytes(points);
    metric.has_gauge = shape == GAUGE;
    metric.has_sum = shape == LEVEL || shape == TOTAL || shape == CHANGE;
    metric.has_histogram = shape == TALLY;
    metric.has_exponential_histogram = shape == SPREAD;
    jp_otlp_put(out, &metric.base);
}

void jp_otlp_metrics_take(struct jp_otlp_metrics *metrics, json_t *resource, struct jp_buffer *out)
{
    struct jp_otlp_metrics whole = {0};
    ProtobufCBinaryData items[METRICS];
    size_t count = 0;
    for (size_t i = 0; i < METRICS; i++) {
        if (metrics->points[i].size > 0) {
            put_metric(&definitions[i], &metrics->points[i], &whole.points[i]);
            items[count++] = jp_otlp_bytes(&whole.points[i]);
        }
        out->failed |= metrics->points[i].failed || whole.points[i].failed;
    }
    if (!out->failed)
        jp_otlp_request(resource, items, count, NULL, out);
    clear(&whole);
    clear(metrics);
}
