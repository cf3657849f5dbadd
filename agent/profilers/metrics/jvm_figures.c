#include "profilers/metrics/jvm_figures.h"

#include "jvm/jvm.h"
#include "jvmpulse/buffer.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "profilers/metrics/buffer_pools.h"
#include "profilers/metrics/memory_service.h"
#include "support/status.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* From jmm.h, the interface between libjvm and the java.management module. */
enum jmm_attribute {
    JMM_THREAD_TOTAL_COUNT = 3,
    JMM_THREAD_LIVE_COUNT = 4,
    JMM_THREAD_PEAK_COUNT = 5,
    JMM_OS_PROCESS_ID = 201
};

/* Without an object, it only reads a counter. Most of jmm.h's other calls initialise classes. */
typedef jlong get_long_attribute(JNIEnv *jni, jobject object, enum jmm_attribute attribute);

/* A JVM gives its table for its own version only. JDK 9 takes JDK 8's, but has another table. */
static const struct {
    jint version;
    int slot; /* Of GetLongAttribute. */
} jmm_tables[] = {
    {0x20010000, 13}, /* JDK 8 */
    {0x20020000, 11}, /* From JDK 10 */
    {0x20030000, 12}, /* From JDK 14 */
    {0x20040000, 13}, /* From JDK 21 */
    {0x20050000, 13}, /* From JDK 26 */
};

static get_long_attribute *find_attribute_getter(JNIEnv *jni)
{
    get_long_attribute *const *(*get_table)(jint) = jvm_symbol("JVM_GetManagement");
    for (size_t i = jvm_version() == 8 ? 0 : 1; get_table && i < JP_COUNT(jmm_tables); i++) {
        get_long_attribute *const *table = get_table(jmm_tables[i].version);
        if (!table)
            continue;
        get_long_attribute *get = table[jmm_tables[i].slot];
        const bool answers = get && get(jni, NULL, JMM_OS_PROCESS_ID) == getpid();
        return !jvm_clear_exception(jni) && answers ? get : NULL;
    }
    return NULL;
}

static void set_integer(json_t *object, const char *field, int64_t value)
{
    json_object_set_new(object, field, json_integer(value));
}

static void describe_live_threads(JNIEnv *jni, json_t *record)
{
    jvmtiEnv *jvmti = jvm_env();
    jint count = 0;
    jthread *threads = NULL;
    if ((*jvmti)->GetAllThreads(jvmti, &count, &threads) != JVMTI_ERROR_NONE)
        return;
    for (jint i = 0; i < count; i++)
        (*jni)->DeleteLocalRef(jni, threads[i]);
    jvm_free(threads);
    set_integer(record, "liveThreadCount", count);
}

/* Tells whether the totals are known. */
static bool describe_threads(JNIEnv *jni, json_t *record)
{
    static bool has_searched;
    static get_long_attribute *get;
    static int64_t started_before;
    if (!has_searched)
        get = find_attribute_getter(jni);
    has_searched = true;
    if (!get) {
        describe_live_threads(jni, record);
        return false;
    }
    set_integer(record, "liveThreadCount", get(jni, NULL, JMM_THREAD_LIVE_COUNT));
    set_integer(record, "peakThreadCount", get(jni, NULL, JMM_THREAD_PEAK_COUNT));
    const int64_t started = get(jni, NULL, JMM_THREAD_TOTAL_COUNT);
    set_integer(record, "totalStartedThreadCount", started);
    set_integer(record, "newThreadCount", started - started_before);
    started_before = started;
    return true;
}

/* As Java sees a size_t. */
static int64_t java_size(size_t bytes)
{
    return bytes == SIZE_MAX ? -1 : (int64_t)JP_MIN(bytes, (size_t)INT64_MAX);
}

static void set_total(json_t *record, const char *field, size_t bytes)
{
    json_object_set_new(record, field, json_real((double)java_size(bytes)));
}

static struct memory_usage sum_pools(const struct memory_reading *reading, bool heap)
{
    struct memory_usage sum = {0};
    for (size_t i = 0; i < reading->pool_count; i++) {
        const struct memory_usage *usage = &reading->pools[i].usage;
        if (reading->pools[i].is_heap != heap)
            continue;
        sum.used += usage->used;
        sum.committed += usage->committed;
        if (__builtin_add_overflow(sum.max, usage->max, &sum.max))
            sum.max = SIZE_MAX; /* One undefined maximum makes the sum undefined. */
    }
    return sum;
}

/* The heap's size and limit are java.lang.Runtime's: not every collector's pools add up to them. */
static void describe_heap(const struct memory_reading *reading, json_t *record)
{
    jlong (*total)(void) = jvm_symbol("JVM_TotalMemory");
    jlong (*unused)(void) = jvm_symbol("JVM_FreeMemory");
    jlong (*max)(void) = jvm_symbol("JVM_MaxMemory");
    if (!total || !unused || !max)
        return;
    const int64_t committed = total();
    const int64_t used = reading ? (int64_t)sum_pools(reading, true).used : committed - unused();
    /* A collection may have resized the heap between two of these calls. */
    set_total(record, "heapMemoryTotalUsed", (size_t)JP_MAX(used, 0));
    set_total(record, "heapMemoryCommitted", (size_t)JP_MAX(committed, used));
    set_total(record, "heapMemoryMax", (size_t)max());
}

static json_t *describe_pool(const struct pool_reading *pool)
{
    json_t *fields = json_pack("{so ss}", "name", jp_json_cstring(pool->name), "type",
                               pool->is_heap ? "Heap memory" : "Non-heap memory");
    set_integer(fields, "usageUsed", java_size(pool->usage.used));
    set_integer(fields, "usageCommitted", java_size(pool->usage.committed));
    set_integer(fields, "usageMax", java_size(pool->usage.max));
    set_integer(fields, "peakUsageUsed", java_size(pool->peak.used));
    set_integer(fields, "peakUsageCommitted", java_size(pool->peak.committed));
    set_integer(fields, "peakUsageMax", java_size(pool->peak.max));
    return fields;
}

static void describe_pools(const struct memory_reading *reading, json_t *record)
{
    const struct memory_usage non_heap = sum_pools(reading, false);
    set_total(record, "nonHeapMemoryTotalUsed", non_heap.used);
    set_total(record, "nonHeapMemoryCommitted", non_heap.committed);
    set_total(record, "nonHeapMemoryMax", non_heap.max);
    json_t *list = json_array();
    for (size_t i = 0; i < reading->pool_count; i++)
        json_array_append_new(list, describe_pool(&reading->pools[i]));
    json_object_set_new(record, "memoryPools", list);
}

static void describe_collectors(const struct memory_reading *reading, json_t *record)
{
    json_t *list = json_array();
    for (size_t i = 0; i < reading->collector_count; i++) {
        json_t *fields = json_pack("{so}", "name", jp_json_cstring(reading->collectors[i].name));
        set_integer(fields, "collectionCount", reading->collectors[i].count);
        set_integer(fields, "collectionTime", reading->collectors[i].millis);
        json_array_append_new(list, fields);
    }
    json_object_set_new(record, "gc", list);
}

static const char *explain(int memory_error)
{
    if (memory_error == -ENOTSUP)
        return "this JVM's memory pools are not laid out as expected";
    return memory_error == -EBUSY ? "collections interrupted each reading"
                                  : "no file descriptor is free";
}

static void report_gaps(int memory_error, bool knows_buffers, bool knows_thread_totals)
{
    JP_AUTO_BUFFER struct jp_buffer gaps = {0};
    if (memory_error)
        jp_buffer_printf(&gaps, "; %s, so pools, non-heap memory and collections are left out",
                         explain(memory_error));
    if (!knows_buffers)
        jp_buffer_printf(&gaps, "; the heap was full at the attach, so buffer pools are left out");
    if (!knows_thread_totals)
        jp_buffer_printf(
            &gaps, "; this JVM's management interface is unknown, so thread totals are left out");
    if (gaps.size > 0)
        status_off("jvmMetrics", "%s", gaps.data + strlen("; "));
    else
        status_on("jvmMetrics");
}

void jvm_figures_describe(JNIEnv *jni, json_t *memory, json_t *threads)
{
    struct memory_reading reading;
    const int error = memory_service_read(&reading);
    describe_heap(error ? NULL : &reading, memory);
    if (!error) {
        describe_pools(&reading, memory);
        describe_collectors(&reading, memory);
    }
    const bool knows_buffers = buffer_pools_describe(jni, memory);
    report_gaps(error, knows_buffers, describe_threads(jni, threads));
}
