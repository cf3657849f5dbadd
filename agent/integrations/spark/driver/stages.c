/* Spark: the driver's record SparkStage. The advice is JvmpulseSparkStages.java. */
#include "integrations/integrations.h"
#include "integrations/spark/driver/codegen.h"
#include "integrations/spark/driver/private_text.h"
#include "integrations/spark_stage_classes.h"
#include "jvmpulse/text.h"
#include "sampling/profiler.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdatomic.h>

#define DROPPED "sparkStages"

enum {
    MAX_OPERATORS = 64,
    MAX_QUEUED_BYTES = 2 << 20,
    /* How far back a drain looks for a later report of the same attempt. */
    MAX_LOOK_BACK = 256,
};

static const char *const statuses[] = {"running", "succeeded", "failed"};
/* The first two identify the attempt. */
static const char *const number_fields[] = {
    "stage",           "attempt",         "job",       "query", "taskCount",
    "submittedMillis", "completedMillis", "lostTasks",
};

struct report {
    struct report *next;
    size_t bytes;
    const char *status;
    jlong numbers[JP_COUNT(number_fields)]; /* One below 0 is not known. */
    char texts[]; /* The description, the call site, the operators and "", each with its NUL. */
};

/* Newest first. Without a lock, the scheduler and a crash report never wait for each other. */
static _Atomic(struct report *) queue;
static _Atomic size_t queued_bytes;

/* Appends what may be sent of the text, which may be NULL, and returns its size. */
static size_t put_text(JNIEnv *jni, jstring text, size_t (*public_size)(const char *text),
                       struct jp_buffer *out)
{
    const char *bytes = text && !out->failed ? (*jni)->GetStringUTFChars(jni, text, NULL) : NULL;
    if (!bytes) {
        out->failed |= text != NULL;
        return 0;
    }
    const size_t size = public_size(bytes);
    jp_buffer_append(out, bytes, size);
    (*jni)->ReleaseStringUTFChars(jni, text, bytes);
    return size;
}

static void end_text(struct jp_buffer *out)
{
    jp_buffer_append(out, "", 1);
}

static void put_operators(JNIEnv *jni, jobjectArray names, struct jp_buffer *out)
{
    const jsize count = out->failed ? 0 : (*jni)->GetArrayLength(jni, names);
    status_dropped("sparkOperators", count > MAX_OPERATORS);
    for (jsize i = 0; !out->failed && i < JP_MIN(count, MAX_OPERATORS); i++) {
        jstring name = (*jni)->GetObjectArrayElement(jni, names, i);
        if (put_text(jni, name, spark_operator_public_size, out))
            end_text(out);
        (*jni)->DeleteLocalRef(jni, name);
    }
    end_text(out);
}

static bool enqueue(struct report head, const struct jp_buffer *texts)
{
    head.bytes = sizeof(head) + texts->size;
    struct report *report =
        texts->failed || queued_bytes + head.bytes > MAX_QUEUED_BYTES ? NULL : malloc(head.bytes);
    if (!report)
        return false;
    *report = head;
    memcpy(report->texts, texts->data, texts->size);
    queued_bytes += head.bytes;
    cost_add_memory((int64_t)head.bytes);
    while (!atomic_compare_exchange_weak(&queue, &report->next, report))
        continue;
    return true;
}

JNIEXPORT void JNICALL Java_java_lang_JvmpulseSparkStages_send(JNIEnv *jni, jclass class,
                                                               jint status, jlongArray numbers,
                                                               jstring description,
                                                               jstring call_site,
                                                               jobjectArray operators);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseSparkStages_dropped(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseSparkStages_contextStopped(JNIEnv *jni, jclass class);

void Java_java_lang_JvmpulseSparkStages_send(JNIEnv *jni, jclass class, jint status,
                                             jlongArray numbers, jstring description,
                                             jstring call_site, jobjectArray operators)
{
    /* If the advice has just missed a member, it has a 0 in the place of that value. */
    if (!hooks_are_active(&spark_driver_hooks))
        return;
    struct report head = {.status = statuses[status]};
    (*jni)->GetLongArrayRegion(jni, numbers, 0, JP_COUNT(head.numbers), head.numbers);
    JP_AUTO_BUFFER struct jp_buffer texts = {.failed = (*jni)->ExceptionCheck(jni)};
    put_text(jni, description, spark_text_public_size, &texts);
    end_text(&texts);
    put_text(jni, call_site, spark_text_public_size, &texts);
    end_text(&texts);
    put_operators(jni, operators, &texts);
    status_dropped(DROPPED, !enqueue(head, &texts));
}

void Java_java_lang_JvmpulseSparkStages_contextStopped(JNIEnv *jni, jclass class)
{
    spark_context_stops();
}

void Java_java_lang_JvmpulseSparkStages_dropped(JNIEnv *jni, jclass class)
{
    status_dropped(DROPPED, 1);
}

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static json_t *fields_of(const struct report *report, const struct window *window)
{
    json_t *fields = json_pack("{sI sI ss}", "startMillis", (json_int_t)window->start_ms,
                               "endMillis", (json_int_t)window->end_ms, "status", report->status);
    for (size_t i = 0; i < JP_COUNT(number_fields); i++)
        if (report->numbers[i] >= 0)
            json_object_set_new(fields, number_fields[i], json_integer(report->numbers[i]));
    const char *call_site = after(report->texts);
    if (*report->texts)
        json_object_set_new(fields, "description", jp_json_cstring(report->texts));
    if (*call_site)
        json_object_set_new(fields, "callSite", jp_json_cstring(call_site));
    json_auto_t *operators = json_array();
    for (const char *name = after(call_site); *name; name = after(name))
        json_array_append_new(operators, jp_json_cstring(name));
    if (json_array_size(operators))
        json_object_set(fields, "operators", operators);
    return fields;
}

static bool has_attempt(const struct report *list, const struct report *report)
{
    for (int i = 0; list && i < MAX_LOOK_BACK; list = list->next, i++)
        if (list->numbers[0] == report->numbers[0] && list->numbers[1] == report->numbers[1])
            return true;
    return false;
}

static void release(struct report *report)
{
    queued_bytes -= report->bytes;
    cost_add_memory(-(int64_t)report->bytes);
    free(report);
}

/* An attempt that began and ended within the window gets one record. */
static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    struct report *oldest_first = NULL;
    for (struct report *report = atomic_exchange(&queue, NULL), *next; report; report = next) {
        next = report->next;
        if (report->status == statuses[0] && has_attempt(oldest_first, report)) {
            release(report);
        } else {
            report->next = oldest_first;
            oldest_first = report;
        }
    }
    for (struct report *report = oldest_first, *next; report; report = next) {
        next = report->next;
        sink_emit(sink, "SparkStage", fields_of(report, window));
        release(report);
    }
}

const struct profiler spark_stages_profiler = {
    .name = "spark_stages", .start = spark_code_start, .drain = drain, .tick = spark_code_tick};

static const JNINativeMethod natives[] = {
    {"send", "(I[JLjava/lang/String;Ljava/lang/String;[Ljava/lang/String;)V",
     (void *)Java_java_lang_JvmpulseSparkStages_send},
    {"dropped", "()V", (void *)Java_java_lang_JvmpulseSparkStages_dropped},
    {"contextStopped", "()V", (void *)Java_java_lang_JvmpulseSparkStages_contextStopped},
    {0},
};

/* Executors have the second class too, so identity.c learns from this set that Spark is here. */
static const struct hook hooks[] = {
    {"org/apache/spark/scheduler/LiveListenerBus", "post",
     "(Lorg/apache/spark/scheduler/SparkListenerEvent;)V", .enter = {"posted", "1"}},
    {"org/apache/spark/SparkEnv$", "set", "(Lorg/apache/spark/SparkEnv;)V",
     .enter = {"environmentSet", "1"}},
};

static struct java_class advice = {spark_stage_classes, natives, .needs = &spark_code_advice};

const struct hook_set spark_driver_hooks = {"spark_driver", spark_hooks_are_wanted, &advice, hooks,
                                            JP_COUNT(hooks)};
