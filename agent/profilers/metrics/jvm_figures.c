#include "profilers/metrics/jvm_figures.h"

#include "jvm/jvm.h"
#include "jvm/management.h"
#include "jvmpulse/buffer.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "profilers/metrics/memory_service.h"
#include "support/status.h"

#include <errno.h>
#include <string.h>

/*
 * Direct and mapped buffers, read from the static fields in which the JDK counts them. No class is
 * loaded or initialised, and no Java code runs.
 */

#define CHANNELS "sun/nio/ch/FileChannelImpl"

enum {
    FIGURES = 3,
    ANY_RELEASE = 1000
};

static const char *const figure_names[FIGURES] = {"count", "memoryUsed", "totalCapacity"};

static const struct definition {
    const char *name;
    int first_jdk;
    int last_jdk;
    const char *holder;
    const char *fields[FIGURES];
} definitions[] = {
    {"direct", 8, 9, "java/nio/Bits", {"count", "reservedMemory", "totalCapacity"}},
    {"direct", 10, ANY_RELEASE, "java/nio/Bits", {"COUNT", "RESERVED_MEMORY", "TOTAL_CAPACITY"}},
    {"mapped", 8, 13, CHANNELS "$Unmapper", {"count", "totalSize", "totalCapacity"}},
    {"mapped",
     14,
     ANY_RELEASE,
     CHANNELS "$DefaultUnmapper",
     {"count", "totalSize", "totalCapacity"}},
    {"mapped - 'non-volatile memory'",
     14,
     ANY_RELEASE,
     CHANNELS "$SyncUnmapper",
     {"count", "totalSize", "totalCapacity"}},
};

/* Global references. */
struct boot_class {
    jstring name;
    jclass initialised;
};

struct counter {
    jfieldID field;
    char type; /* 'I', 'J', or 'L' for an AtomicLong; 0 if there is no such field. */
};

static struct pool {
    struct boot_class holder;
    struct counter counters[FIGURES];
} pools[JP_COUNT(definitions)];

static struct boot_class channels;
static bool is_prepared;

static bool name_class(JNIEnv *jni, const char *name, struct boot_class *out)
{
    if (out->name)
        return true;
    jstring text = (*jni)->NewStringUTF(jni, name);
    if (!jvm_clear_exception(jni))
        out->name = (*jni)->NewGlobalRef(jni, text);
    (*jni)->DeleteLocalRef(jni, text);
    return out->name;
}

/* Stops at the first failure: the heap is full, and each further try would force a collection. */
void jvm_figures_prepare(JNIEnv *jni)
{
    is_prepared = name_class(jni, CHANNELS, &channels);
    for (size_t i = 0; i < JP_COUNT(definitions) && is_prepared; i++)
        if (jvm_version() >= definitions[i].first_jdk && jvm_version() <= definitions[i].last_jdk)
            is_prepared = name_class(jni, definitions[i].holder, &pools[i].holder);
}

/* Whether the application has initialised the class. Given slashes, the JVM makes no new string. */
static bool is_initialised(JNIEnv *jni, struct boot_class *class)
{
    if (class->initialised)
        return true;
    jclass (*find)(JNIEnv *, jobject loader, jstring) = jvm_symbol("JVM_FindLoadedClass");
    jclass loaded = find ? find(jni, NULL, class->name) : NULL;
    if (!jvm_clear_exception(jni) && jvm_class_has_status(loaded, JVMTI_CLASS_STATUS_INITIALIZED))
        class->initialised = (*jni)->NewGlobalRef(jni, loaded);
    return class->initialised;
}

/* JNI's own look-up needs the type, which differs among updates, and allocates an error if wrong.
 */
static struct counter find_counter(jclass holder, const char *wanted)
{
    jvmtiEnv *jvmti = jvm_env();
    struct counter found = {0};
    jint count = 0;
    jfieldID *fields = NULL;
    if ((*jvmti)->GetClassFields(jvmti, holder, &count, &fields) != JVMTI_ERROR_NONE)
        return found;
    for (jint i = 0; i < count && !found.type; i++) {
        char *name = NULL;
        char *type = NULL;
        if ((*jvmti)->GetFieldName(jvmti, holder, fields[i], &name, &type, NULL) !=
            JVMTI_ERROR_NONE)
            continue;
        if (strcmp(name, wanted) == 0 &&
            (strchr("IJ", *type) || strcmp(type, "Ljava/util/concurrent/atomic/AtomicLong;") == 0))
            found = (struct counter){fields[i], *type};
        jvm_free(name);
        jvm_free(type);
    }
    jvm_free(fields);
    return found;
}

/* -1 if it is unknown. */
static int64_t read_counter(JNIEnv *jni, jclass holder, struct counter counter)
{
    if (counter.type == 'I')
        return (*jni)->GetStaticIntField(jni, holder, counter.field);
    if (counter.type == 'J')
        return (*jni)->GetStaticLongField(jni, holder, counter.field);
    jobject atomic = counter.type ? (*jni)->GetStaticObjectField(jni, holder, counter.field) : NULL;
    if (!atomic)
        return -1;
    jclass class = (*jni)->GetObjectClass(jni, atomic);
    jfieldID value = (*jni)->GetFieldID(jni, class, "value", "J");
    const int64_t result = jvm_clear_exception(jni) ? -1 : (*jni)->GetLongField(jni, atomic, value);
    (*jni)->DeleteLocalRef(jni, class);
    (*jni)->DeleteLocalRef(jni, atomic);
    return result;
}

/* A pool whose class is not yet initialised has had no buffer. */
static json_t *describe_buffer_pool(JNIEnv *jni, const struct definition *definition,
                                    struct pool *pool)
{
    if (!pool->holder.initialised && is_initialised(jni, &pool->holder))
        for (int i = 0; i < FIGURES; i++)
            pool->counters[i] = find_counter(pool->holder.initialised, definition->fields[i]);
    jclass holder = pool->holder.initialised;
    json_t *fields = json_pack("{ss}", "name", definition->name);
    for (int i = 0; i < FIGURES; i++) {
        const int64_t value = holder ? read_counter(jni, holder, pool->counters[i]) : 0;
        if (value >= 0)
            json_object_set_new(fields, figure_names[i], json_integer(value));
    }
    return fields;
}

/* Adds `bufferPools`; false if the heap had no room for the strings. Needs a JNI local frame. */
static bool buffer_pools_describe(JNIEnv *jni, json_t *record)
{
    if (!is_prepared)
        return false;
    const bool has_channels = is_initialised(jni, &channels);
    json_t *list = json_array();
    for (size_t i = 0; i < JP_COUNT(definitions); i++)
        if (pools[i].holder.name && (has_channels || strcmp(definitions[i].name, "direct") == 0))
            json_array_append_new(list, describe_buffer_pool(jni, &definitions[i], &pools[i]));
    json_object_set_new(record, "bufferPools", list);
    return true;
}

/* Threads, memory pools and collectors. */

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
    static int64_t started_before;
    const int64_t started = management_read(jni, JMM_THREAD_TOTAL_COUNT);
    if (started < 0) {
        describe_live_threads(jni, record);
        return false;
    }
    set_integer(record, "liveThreadCount", management_read(jni, JMM_THREAD_LIVE_COUNT));
    set_integer(record, "peakThreadCount", management_read(jni, JMM_THREAD_PEAK_COUNT));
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
