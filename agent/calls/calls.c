#include "calls/calls.h"

#include "calls/slow_list.h"
#include "jvm/jvm.h"
#include "sampling/origin.h"
#include "support/cost.h"
#include "support/status.h"

/* The last quarter of the room for sampled calls is kept for those of this length. */
#define LONG_CALL_NS (100 * JP_NANOS_PER_MILLI)

/* Held for one append, which only calls with a sample need. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct jp_buffer sampled;
static size_t max_sampled_bytes;
static _Atomic uint64_t unmatched;

static struct trace_id (*_Atomic trace_reader)(JNIEnv *jni);
static jclass thread_class;
static jmethodID current_thread;
static _Atomic(jfieldID) thread_name_field; /* Set last. */

void calls_set_trace_reader(struct trace_id (*reader)(JNIEnv *jni))
{
    trace_reader = reader;
}

void calls_start(JNIEnv *jni, int64_t bytes)
{
    pthread_mutex_lock(&lock);
    max_sampled_bytes = (size_t)bytes;
    pthread_mutex_unlock(&lock);
    if (thread_class)
        return;
    thread_class = (*jni)->NewGlobalRef(jni, jvm_boot_class(jni, "java/lang/Thread"));
    if (thread_class)
        current_thread =
            (*jni)->GetStaticMethodID(jni, thread_class, "currentThread", "()Ljava/lang/Thread;");
    if (!jvm_clear_exception(jni) && current_thread)
        thread_name_field = jvm_thread_field(jni, "name", "Ljava/lang/String;");
}

static void keep_sampled(const struct ended_call *call)
{
    const bool is_long = call->end_ns - call->start_ns >= LONG_CALL_NS;
    pthread_mutex_lock(&lock);
    const size_t before = sampled.size;
    if (before < (is_long ? max_sampled_bytes : max_sampled_bytes / 4 * 3))
        jp_buffer_append(&sampled, call, sizeof(*call));
    if (sampled.size == before)
        unmatched++;
    pthread_mutex_unlock(&lock);
}

void calls_take_sampled(struct jp_buffer *out)
{
    pthread_mutex_lock(&lock);
    *out = sampled;
    sampled = (struct jp_buffer){0};
    pthread_mutex_unlock(&lock);
    status_dropped("sampledCalls", atomic_exchange(&unmatched, 0));
}

/* The registry knows only carriers, and JVMTI would hold up all virtual threads on JDK 21. */
static void read_virtual_thread_name(JNIEnv *jni, char name[THREAD_NAME_SIZE])
{
    jfieldID field = thread_name_field;
    jobject java = field ? (*jni)->CallStaticObjectMethod(jni, thread_class, current_thread) : NULL;
    jstring string =
        !jvm_clear_exception(jni) && java ? (*jni)->GetObjectField(jni, java, field) : NULL;
    const char *text = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
    if (text && *text)
        thread_name_fit(text, name);
    if (text)
        (*jni)->ReleaseStringUTFChars(jni, string, text);
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, string);
    (*jni)->DeleteLocalRef(jni, java);
}

static void consider_as_slow(JNIEnv *jni, const struct ended_call *call, struct trace_id trace,
                             bool may_run_java)
{
    /* The code that reads a trace may itself be timed. A native frame pins a virtual thread. */
    static _Thread_local bool is_in_java;
    if (!slow_list_wants(call))
        return;
    const int64_t begun = cost_callback_begin((uint64_t)call->end_ns);
    struct slow_call slow = {.call = *call, .trace = trace};
    const struct thread *thread = thread_of_event();
    thread_name(thread, slow.thread);
    if (may_run_java && !is_in_java) {
        is_in_java = true;
        if (thread && origin_java_id(thread) != thread->java_id)
            read_virtual_thread_name(jni, slow.thread);
        struct trace_id (*reader)(JNIEnv *) = trace_reader;
        if (reader && !trace.high && !trace.low)
            slow.trace = reader(jni);
        is_in_java = false;
    }
    slow_list_add(&slow);
    cost_callback_end(begun);
}

void calls_request_ended(JNIEnv *jni, const struct request_end *end)
{
    const struct ended_call call = {.request = end->request,
                                    .start_ns = end->start_ns,
                                    .end_ns = end->end_ns,
                                    .endpoint = end->endpoint,
                                    .thrown = end->thrown};
    if (!call.request || !endpoint_name(call.endpoint))
        return;
    tally_add(call_tally_id(&call), (uint32_t)end->java_id, call.end_ns - call.start_ns,
              call.thrown);
    if (request_was_sampled(call.request))
        keep_sampled(&call);
    consider_as_slow(jni, &call, end->trace, true);
}

void calls_method_ended(JNIEnv *jni, struct ended_call call, uint32_t lane, bool may_run_java)
{
    const int64_t nanos = call.end_ns - call.start_ns;
    tally_add(call.method, lane, nanos, call.thrown);
    if (nanos <= 0)
        return;
    call.endpoint = request_of_thread(call.java_id).endpoint;
    if (call.java_id && thread_was_sampled_since(call.java_id, call.start_ns))
        keep_sampled(&call);
    consider_as_slow(jni, &call, (struct trace_id){0}, may_run_java);
}
