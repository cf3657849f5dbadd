/*
 * A virtual thread has no clock that would show that it has not run, so each look reads its stack.
 * To bound the cost, a round looks at about LOOKS_PER_ROUND threads at most. With more requests
 * than that, each is looked at once in N rounds and with N times the weight. N is in proportion to
 * the request's age, so long polls are thinned first, and all requests get about as many samples.
 */
#include "profilers/virtual_requests.h"

#include "hotspot/methods.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvm/pollers.h"
#include "jvm/virtual_threads.h"
#include "profilers/cpu_wait.h"
#include "profilers/peers.h"
#include "profilers/sampler.h"
#include "profilers/sleepers.h"
#include "sampling/request_threads.h"
#include "sampling/requests.h"
#include "support/status.h"

#include <errno.h>

#define LOOKS_PER_ROUND 64
/* N is at most 2 to this power, which is enough for all REQUEST_BINDINGS. */
#define MAX_HALVINGS 8
#define AGE_CLASSES 9
/* The poller parks within so many frames. */
#define POLLER_DEPTH 16
#define LOCAL_REFERENCES 20

/* By place: the low bits of its request, and the rounds that have found it there. */
static struct age {
    uint16_t request;
    uint16_t rounds;
} ages[REQUEST_BINDINGS];
static _Atomic bool jdk_is_unknown;

/* The logarithm of its age. */
static int age_class(const struct age *age)
{
    int class = 0;
    while (class < AGE_CLASSES - 1 && age->rounds >> (class + 1))
        class ++;
    return class;
}

static int halvings(int class, int load)
{
    return JP_MAX(0, JP_MIN(class + load, MAX_HALVINGS));
}

/* Ages the requests, and returns the least load that keeps a round within its looks. */
static int measure_load(void)
{
    uint32_t requests[AGE_CLASSES] = {0};
    for (int place = -1; (place = request_thread_next(place + 1)) >= 0;) {
        struct age *age = &ages[place];
        const uint16_t request = (uint16_t)request_at(place).request;
        if (age->request != request)
            *age = (struct age){.request = request};
        age->rounds += age->rounds < UINT16_MAX;
        requests[age_class(age)]++;
    }
    for (int load = -AGE_CLASSES;; load++) {
        uint32_t looks = 0;
        for (int class = 0; class < AGE_CLASSES; class ++)
            looks += requests[class] >> halvings(class, load);
        if (looks <= LOOKS_PER_ROUND)
            return load;
    }
}

static bool is_in_poller(struct stack stack)
{
    for (uint32_t i = 0; i < JP_MIN(stack.depth, POLLER_DEPTH); i++)
        if (stack.frames[i].type == FRAME_JAVA &&
            method_is(stack.frames[i].id, POLLER_CLASS, "poll"))
            return true;
    return false;
}

static void look(JNIEnv *jni, int place, struct request_binding binding, int64_t weight,
                 uint32_t rounds)
{
    /* The first is for [cpu_wait], and the last for [truncated]. */
    static struct frame frames[1 + STACK_MAX_DEPTH + 1];
    static struct unmounted unmounted;
    struct sample sample = {.stack = {frames + 1, 0},
                            .origin = origin_of_java_id(binding.java_id),
                            .weight = weight,
                            .count = rounds};
    jobject thread = request_thread_at(jni, place);
    if (sample.origin.request != binding.request ||
        !unmounted_read(jni, thread, &unmounted, &sample.stack, samples_depth() + 1) ||
        unmounted.java_id != binding.java_id)
        return;
    stack_truncate(&sample.stack, samples_depth());

    const bool awaits_carrier = strcmp(unmounted.state, "RUNNABLE") == 0;
    const bool awaits_io = !awaits_carrier && is_in_poller(sample.stack);
    if (awaits_carrier)
        sample.stack = stack_with_leaf(sample.stack, CPU_WAIT);
    struct label_set labels = {0};
    char peer[PEER_SIZE];
    label_set_add(&labels, &thread_label, "[unmounted]");
    label_set_add(&labels, &state_label, awaits_io ? "IO_WAIT" : unmounted.state);
    if (awaits_io && peer_of_unmounted(jni, thread, &unmounted, peer))
        label_set_add(&labels, &peer_label, peer);
    sample.labels = &labels;
    sample_record(JP_KIND_WALL, &sample);
}

void virtual_requests_charge(JNIEnv *jni, int64_t elapsed, uint32_t stride)
{
    static uint32_t number;
    static int64_t pending_ns;
    if (!walker.uses_tables || jdk_is_unknown || request_thread_next(0) < 0) {
        pending_ns = 0;
        return;
    }
    /* A look would wait for the pause, in which no request moves. The next round makes up. */
    pending_ns += elapsed;
    const int error = sleepers_in_pause() ? -EAGAIN : unmounted_prepare(jni);
    jdk_is_unknown = error == -ENOTSUP;
    if (error)
        return;
    const int load = measure_load();
    number++;
    for (int place = -1; (place = request_thread_next(place + 1)) >= 0;) {
        const struct request_binding binding = request_at(place);
        const uint32_t rounds = JP_MAX(1U << halvings(age_class(&ages[place]), load), stride);
        const uint32_t phase = (uint32_t)(binding.request * UINT64_C(0x9e3779b97f4a7c15) >> 48);
        if (!binding.request || (number + phase) % rounds != 0)
            continue;
        if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
            look(jni, place, binding, pending_ns * rounds, rounds);
            (*jni)->PopLocalFrame(jni, NULL);
        }
        jvm_clear_exception(jni);
    }
    pending_ns = 0;
}

void virtual_requests_report(JNIEnv *jni)
{
    if (!virtual_threads_in_use(jni))
        return;
    const char *detail = ", or works for a request";
    if (!walker.uses_tables)
        detail = ", since the walker's fallback cannot read the others";
    else if (jdk_is_unknown)
        detail = ", since this JDK's VirtualThread is not as the agent knows it";
    status_off("unmountedThreads",
               "the wall profile shows a virtual thread only while it is on a carrier%s", detail);
}
