#include "integrations/requests.h"

#include "calls/calls.h"
#include "hooks/members.h"
#include "integrations/request_classes.h"
#include "integrations/route_classes.h"
#include "sampling/request_threads.h"
#include "sampling/requests.h"
#include "support/status.h"

bool endpoints_are_wanted(const struct options *options)
{
    return options->endpoints;
}

JNIEXPORT jint JNICALL Java_java_lang_JvmpulseRoute_endpointNamed(JNIEnv *jni, jclass class,
                                                                  jstring name);

jint Java_java_lang_JvmpulseRoute_endpointNamed(JNIEnv *jni, jclass class, jstring name)
{
    const char *text = name ? (*jni)->GetStringUTFChars(jni, name, NULL) : NULL;
    if (!text)
        return ENDPOINT_OTHER;
    const uint32_t endpoint = endpoint_named(text);
    (*jni)->ReleaseStringUTFChars(jni, name, text);
    return (jint)endpoint;
}

static const JNINativeMethod route_natives[] = {
    {"endpointNamed", "(Ljava/lang/String;)I", (void *)Java_java_lang_JvmpulseRoute_endpointNamed},
    {0},
};

static struct java_class route_class = {route_classes, route_natives, .needs = &member_class};

JNIEXPORT jlong JNICALL Java_java_lang_JvmpulseRequest_newId(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseRequest_setBinding(JNIEnv *jni, jclass class,
                                                                 jlong java_id, jlong request,
                                                                 jint endpoint,
                                                                 jobject virtual_thread);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseRequest_ended(JNIEnv *jni, jclass class,
                                                            jlong java_id, jlong request,
                                                            jint endpoint, jlong start_ns,
                                                            jlong end_ns, jboolean thrown,
                                                            jlong trace_high, jlong trace_low);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseRequest_lost(JNIEnv *jni, jclass class);

jlong Java_java_lang_JvmpulseRequest_newId(JNIEnv *jni, jclass class)
{
    return (jlong)request_new_id();
}

void Java_java_lang_JvmpulseRequest_setBinding(JNIEnv *jni, jclass class, jlong java_id,
                                               jlong request, jint endpoint, jobject virtual_thread)
{
    if (request) {
        request_bind(java_id, (uint64_t)request, (uint32_t)endpoint);
        if (virtual_thread)
            request_thread_keep(jni, java_id, virtual_thread);
    } else {
        if (virtual_thread)
            request_thread_drop(jni, java_id);
        request_unbind(java_id);
    }
}

void Java_java_lang_JvmpulseRequest_lost(JNIEnv *jni, jclass class)
{
    status_dropped("untimedRequests", 1);
}

void Java_java_lang_JvmpulseRequest_ended(JNIEnv *jni, jclass class, jlong java_id, jlong request,
                                          jint endpoint, jlong start_ns, jlong end_ns,
                                          jboolean thrown, jlong trace_high, jlong trace_low)
{
    /* It may have ended while the hooks were out, and its key have been reused since. */
    if (start_ns < hooks_wanted_since_ns(endpoints_are_wanted)) {
        Java_java_lang_JvmpulseRequest_lost(jni, class);
        return;
    }
    calls_request_ended(
        jni, &(struct request_end){.request = (uint64_t)request,
                                   .endpoint = (uint32_t)endpoint,
                                   .java_id = java_id,
                                   .start_ns = start_ns,
                                   .end_ns = end_ns,
                                   .thrown = thrown,
                                   .trace = {(uint64_t)trace_high, (uint64_t)trace_low}});
}

static const JNINativeMethod request_natives[] = {
    {"newId", "()J", (void *)Java_java_lang_JvmpulseRequest_newId},
    {"setBinding", "(JJILjava/lang/Thread;)V", (void *)Java_java_lang_JvmpulseRequest_setBinding},
    {"ended", "(JJIJJZJJ)V", (void *)Java_java_lang_JvmpulseRequest_ended},
    {"lost", "()V", (void *)Java_java_lang_JvmpulseRequest_lost},
    {0},
};

struct java_class request_class = {request_classes, request_natives, .needs = &route_class};
