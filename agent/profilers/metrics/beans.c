/*
 * The beans come from the JDK's ManagementFactoryHelper. The public ManagementFactory gives the
 * same figures, but first starts a service loader, streams and lambdas, which load hundreds of
 * classes.
 */
#include "profilers/metrics/beans.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "profilers/metrics/java_calls.h"
#include "support/status.h"

#include <stdio.h>

#define MIB (INT64_C(1) << 20)
#define SAFE_ROOM (512 * MIB)
#define USAGE_SIGNATURE "()Ljava/lang/management/MemoryUsage;"

enum {
    LOCAL_REFERENCES = 32
};

struct heap {
    int64_t used;
    int64_t committed;
    int64_t max;
};

/* Global references, each taken once and kept. */
static struct {
    jobject memory;
    jobject threads;
    jobjectArray pools;
    jobjectArray collectors;
    jobject buffer_pools[3];
    bool knows_mapped_pools;
    bool module_is_missing;
    bool awaits_safe_room;
    bool were_read; /* Once, with room in the heap from start to end. */
    int64_t started_before;
} beans;

/* What java.lang.Runtime reports, read without allocating. All 0 if the JVM does not tell. */
static struct heap read_heap(void)
{
    jlong (*total)(void) = jvm_symbol("JVM_TotalMemory");
    jlong (*unused)(void) = jvm_symbol("JVM_FreeMemory");
    jlong (*max)(void) = jvm_symbol("JVM_MaxMemory");
    if (!total || !unused || !max)
        return (struct heap){0};
    const int64_t committed = total();
    const int64_t used = committed - unused();
    return (struct heap){JP_MAX(used, 0), committed, max()};
}

/*
 * Each reading of a pool allocates a small object. In a full heap that would force a collection, or
 * raise an OutOfMemoryError, at which the JVM may be set to exit.
 */
static bool has_room_to_read(struct heap heap)
{
    return heap.max - heap.used > JP_MAX(4 * MIB, heap.max / 25);
}

/*
 * A class whose initialiser runs out of memory stays broken, for the application too. So the beans
 * load before the application runs, or with more room than it can fill meanwhile. An attach to a
 * small heap has neither choice.
 */
static bool has_room_to_load(struct heap heap)
{
    if (beans.awaits_safe_room && !beans.were_read)
        return heap.max - heap.used > SAFE_ROOM;
    return heap.max - heap.used > JP_MAX(5 * MIB, heap.max / 8);
}

static void keep(JNIEnv *jni, jobject *slot, jobject object)
{
    if (object && !*slot)
        *slot = (*jni)->NewGlobalRef(jni, object);
}

static jobjectArray get_list(JNIEnv *jni, jclass helper, const char *getter)
{
    return java_get_object(jni, java_get_static(jni, helper, getter), "toArray",
                           "()[Ljava/lang/Object;");
}

static bool has_all_beans(void)
{
    return beans.memory && beans.threads && beans.pools && beans.collectors;
}

static void find_beans(JNIEnv *jni)
{
    jclass helper = java_boot_class(jni, "sun/management/ManagementFactoryHelper");
    beans.module_is_missing = !helper;
    keep(jni, &beans.memory, java_get_static(jni, helper, "getMemoryMXBean"));
    keep(jni, &beans.threads, java_get_static(jni, helper, "getThreadMXBean"));
    keep(jni, &beans.pools, get_list(jni, helper, "getMemoryPoolMXBeans"));
    keep(jni, &beans.collectors, get_list(jni, helper, "getGarbageCollectorMXBeans"));
}

static void find_direct_pool(JNIEnv *jni)
{
    const char *name = "jdk/internal/access/SharedSecrets";
    if (jvm_version() < 12)
        name = jvm_version() == 8 ? "sun/misc/SharedSecrets" : "jdk/internal/misc/SharedSecrets";
    jobject access = java_get_static(jni, java_boot_class(jni, name), "getJavaNioAccess");
    keep(jni, &beans.buffer_pools[0], java_get_declared(jni, access, "getDirectBufferPool"));
}

/*
 * Initialising file channels loads the network library, which reads java.net.preferIPv4Stack once
 * and for all. So that is left to the application; until then it has mapped nothing.
 */
static void find_mapped_pools(JNIEnv *jni)
{
    jclass channels = java_boot_class(jni, "sun/nio/ch/FileChannelImpl");
    if (!java_is_initialised(channels))
        return;
    keep(jni, &beans.buffer_pools[1], java_get_static(jni, channels, "getMappedBufferPool"));
    keep(jni, &beans.buffer_pools[2], java_get_static(jni, channels, "getSyncMappedBufferPool"));
    beans.knows_mapped_pools = true;
}

static void find_what_is_missing(JNIEnv *jni, bool before_main)
{
    if (!has_all_beans() && !beans.module_is_missing)
        find_beans(jni);
    if (!beans.buffer_pools[0])
        find_direct_pool(jni);
    if (!beans.knows_mapped_pools && !before_main)
        find_mapped_pools(jni);
}

static void set_number(json_t *object, const char *field, int64_t value)
{
    if (value != JAVA_NO_NUMBER)
        json_object_set_new(object, field, json_integer(value));
}

static void describe_area(JNIEnv *jni, const char *getter, const char *area, json_t *record)
{
    static const char *const parts[][2] = {
        {"TotalUsed", "getUsed"}, {"Committed", "getCommitted"}, {"Max", "getMax"}};
    jobject usage = java_get_object(jni, beans.memory, getter, USAGE_SIGNATURE);
    for (size_t i = 0; i < JP_COUNT(parts); i++) {
        char field[32];
        snprintf(field, sizeof field, "%sMemory%s", area, parts[i][0]);
        const int64_t bytes = java_get_long(jni, usage, parts[i][1]);
        if (bytes != JAVA_NO_NUMBER)
            json_object_set_new(record, field, json_real((double)bytes));
    }
}

static json_t *named_object(JNIEnv *jni, jobject bean)
{
    json_t *fields = json_object();
    json_object_set_new(fields, "name", java_get_string(jni, bean, "getName"));
    return fields;
}

static json_t *describe_pool(JNIEnv *jni, jobject pool)
{
    json_t *fields = named_object(jni, pool);
    jobject type = java_get_object(jni, pool, "getType", "()Ljava/lang/management/MemoryType;");
    json_object_set_new(fields, "type", java_get_string(jni, type, "toString"));
    jobject usage = java_get_object(jni, pool, "getUsage", USAGE_SIGNATURE);
    set_number(fields, "usageUsed", java_get_long(jni, usage, "getUsed"));
    set_number(fields, "usageCommitted", java_get_long(jni, usage, "getCommitted"));
    set_number(fields, "usageMax", java_get_long(jni, usage, "getMax"));
    jobject peak = java_get_object(jni, pool, "getPeakUsage", USAGE_SIGNATURE);
    set_number(fields, "peakUsageUsed", java_get_long(jni, peak, "getUsed"));
    set_number(fields, "peakUsageCommitted", java_get_long(jni, peak, "getCommitted"));
    set_number(fields, "peakUsageMax", java_get_long(jni, peak, "getMax"));
    return fields;
}

static json_t *describe_collector(JNIEnv *jni, jobject collector)
{
    json_t *fields = named_object(jni, collector);
    set_number(fields, "collectionCount", java_get_long(jni, collector, "getCollectionCount"));
    set_number(fields, "collectionTime", java_get_long(jni, collector, "getCollectionTime"));
    return fields;
}

static json_t *describe_each(JNIEnv *jni, jobjectArray array,
                             json_t *(*describe)(JNIEnv *, jobject))
{
    json_t *list = json_array();
    const jsize count = (*jni)->GetArrayLength(jni, array);
    for (jsize i = 0; i < count && (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK; i++) {
        jobject bean = (*jni)->GetObjectArrayElement(jni, array, i);
        if (!jvm_clear_exception(jni))
            json_array_append_new(list, describe(jni, bean));
        (*jni)->PopLocalFrame(jni, NULL);
    }
    jvm_clear_exception(jni);
    return list;
}

static json_t *describe_buffer_pools(JNIEnv *jni)
{
    json_t *list = json_array();
    for (size_t i = 0; i < JP_COUNT(beans.buffer_pools); i++) {
        jobject pool = beans.buffer_pools[i];
        if (!pool)
            continue;
        json_t *fields = named_object(jni, pool);
        set_number(fields, "count", java_get_long(jni, pool, "getCount"));
        set_number(fields, "memoryUsed", java_get_long(jni, pool, "getMemoryUsed"));
        set_number(fields, "totalCapacity", java_get_long(jni, pool, "getTotalCapacity"));
        json_array_append_new(list, fields);
    }
    return list;
}

/* The other getters allocate only when first called, to link; and again for as long as that fails.
 */
static bool may_call(struct heap heap)
{
    return beans.were_read || has_room_to_read(heap);
}

static void describe_memory(JNIEnv *jni, struct heap heap, json_t *record)
{
    if (heap.max > 0) {
        json_object_set_new(record, "heapMemoryTotalUsed", json_real((double)heap.used));
        json_object_set_new(record, "heapMemoryCommitted", json_real((double)heap.committed));
        json_object_set_new(record, "heapMemoryMax", json_real((double)heap.max));
    }
    if (beans.pools && has_room_to_read(heap)) {
        describe_area(jni, "getHeapMemoryUsage", "heap", record);
        describe_area(jni, "getNonHeapMemoryUsage", "nonHeap", record);
        json_object_set_new(record, "memoryPools", describe_each(jni, beans.pools, describe_pool));
    }
    if (beans.collectors && may_call(heap))
        json_object_set_new(record, "gc", describe_each(jni, beans.collectors, describe_collector));
    if (beans.buffer_pools[0] && may_call(heap))
        json_object_set_new(record, "bufferPools", describe_buffer_pools(jni));
}

static int64_t count_threads_without_bean(JNIEnv *jni)
{
    jvmtiEnv *jvmti = jvm_env();
    jint count = 0;
    jthread *threads = NULL;
    if ((*jvmti)->GetAllThreads(jvmti, &count, &threads) != JVMTI_ERROR_NONE)
        return JAVA_NO_NUMBER;
    for (jint i = 0; i < count; i++)
        (*jni)->DeleteLocalRef(jni, threads[i]);
    jvm_free(threads);
    return count;
}

static void describe_threads(JNIEnv *jni, struct heap heap, json_t *record)
{
    if (!beans.threads || !may_call(heap)) {
        set_number(record, "liveThreadCount", count_threads_without_bean(jni));
        return;
    }
    set_number(record, "liveThreadCount", java_get_int(jni, beans.threads, "getThreadCount"));
    set_number(record, "peakThreadCount", java_get_int(jni, beans.threads, "getPeakThreadCount"));
    const int64_t started = java_get_long(jni, beans.threads, "getTotalStartedThreadCount");
    if (started == JAVA_NO_NUMBER)
        return;
    set_number(record, "totalStartedThreadCount", started);
    set_number(record, "newThreadCount", started - beans.started_before);
    beans.started_before = started;
}

static void report_gaps(struct heap heap)
{
    static const char feature[] = "jvmMetrics";
    static const char lost[] = "memory pools, non-heap memory, collections and thread totals";
    if (beans.module_is_missing)
        status_off(feature, "this runtime has no java.management module, so %s are left out", lost);
    else if (!has_all_beans() && has_room_to_load(heap))
        status_off(feature, "the JDK's management classes failed, so %s may be left out", lost);
    else if (!has_all_beans() || !may_call(heap))
        status_off(feature, "the heap is nearly full, so %s are left out", lost);
    else if (!has_room_to_read(heap))
        status_off(feature,
                   "the heap is nearly full, so memory pools and non-heap memory are left out");
    else
        status_on(feature);
}

static void read_beans(JNIEnv *jni, json_t *memory, json_t *threads, bool before_main)
{
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_clear_exception(jni);
        return;
    }
    struct heap heap = read_heap();
    if (has_room_to_load(heap)) {
        find_what_is_missing(jni, before_main);
        heap = read_heap(); /* Loading takes long enough for the heap to fill. */
    }
    describe_memory(jni, heap, memory);
    describe_threads(jni, heap, threads);
    beans.were_read |= has_all_beans() && has_room_to_read(heap) && has_room_to_read(read_heap());
    report_gaps(heap);
    (*jni)->PopLocalFrame(jni, NULL);
}

void beans_prepare(JNIEnv *jni)
{
    beans.awaits_safe_room = read_heap().max > 2 * SAFE_ROOM;
    if (beans.awaits_safe_room || jvm_was_attached())
        return;
    json_auto_t *unused = json_object();
    read_beans(jni, unused, unused, true);
    beans.started_before = 0; /* The first record counts every thread as new. */
}

void beans_describe(JNIEnv *jni, json_t *memory, json_t *threads)
{
    read_beans(jni, memory, threads, false);
}
