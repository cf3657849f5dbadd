/* Trace ids from OpenTelemetry's Java agent. The advice is JvmpulseTraces.java. */
#include "integrations/integrations.h"
#include "integrations/opentelemetry_classes.h"
#include "integrations/requests.h"
#include "jvm/jvm.h"

static const struct hook hooks[] = {
    {"io/opentelemetry/javaagent/shaded/io/opentelemetry/context/ThreadLocalContextStorage",
     "attach", "(", .enter = {"attaching", "1"}},
};

static struct java_class advice = {opentelemetry_classes, .needs = &request_class};

const struct hook_set opentelemetry_hooks = {"opentelemetry", endpoints_are_wanted, &advice, hooks,
                                             JP_COUNT(hooks)};

struct trace_id opentelemetry_current_trace(JNIEnv *jni)
{
    jclass class = advice.defined;
    if (!class)
        return (struct trace_id){0};
    jmethodID method = (*jni)->GetStaticMethodID(jni, class, "currentTrace", "()[J");
    jlongArray array = method ? (*jni)->CallStaticObjectMethod(jni, class, method) : NULL;
    if (jvm_clear_exception(jni) || !array)
        return (struct trace_id){0};
    jlong halves[2];
    (*jni)->GetLongArrayRegion(jni, array, 0, 2, halves);
    (*jni)->DeleteLocalRef(jni, array);
    return (struct trace_id){(uint64_t)halves[0], (uint64_t)halves[1]};
}
