/* The window thread with a profiler whose drain never returns, in a JVM that is only a stand-in. */
#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "profilers/pressure/pressure.h"
#include "profilers/profiler.h"
#include "runtime/windows.h"
#include "settings/snapshot.h"
#include "ship/shipper.h"

#include <semaphore.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static sem_t draining;
static int64_t shipper_deadline;

static void hang(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    sem_post(&draining);
    for (;;)
        pause();
}

static const struct profiler hanging = {.name = "hanging", .drain = hang};
const struct profiler *const profilers[] = {&hanging, NULL};

static jint refuse_frame(JNIEnv *jni, jint capacity)
{
    return JNI_ERR;
}

static JNIEnv fake_jni = &(struct JNINativeInterface_){.PushLocalFrame = refuse_frame};

JavaVM *jvm_vm(void)
{
    return NULL;
}

void jvm_prepare_joining(JNIEnv *jni)
{
}

JNIEnv *jvm_join(const char *name)
{
    return &fake_jni;
}

bool jvm_clear_exception(JNIEnv *jni)
{
    return false;
}

int64_t identity_refresh(JNIEnv *jni)
{
    return INT64_MAX;
}

int64_t pressure_window_ms(void)
{
    return 0;
}

int64_t threads_poll_renames(JNIEnv *jni)
{
    return INT64_MAX;
}

void identity_init(const char *service)
{
}

void shipper_await_delivery(int64_t deadline)
{
}

bool shipper_configure(const struct options *options)
{
    return true;
}

struct record_sink *shipper_sink(void)
{
    return NULL;
}

void shipper_flush(void)
{
}

void shipper_finish(int64_t deadline)
{
    shipper_deadline = deadline;
}

static void a_hanging_drain_does_not_hold_up_exit(void **state)
{
    static const struct options options = {.interval_ns = 10 * JP_NANOS_PER_MILLI,
                                           .method_window_ns = JP_NANOS_PER_SECOND};
    const int64_t timeout = 50 * JP_NANOS_PER_MILLI;
    sem_init(&draining, 0, 0);
    settings_publish(&options);
    settings_lock(); /* It stays held, since exit must not need it. */
    windows_start(&fake_jni);
    sem_wait(&draining);

    const int64_t start = jp_monotonic_nanos();
    windows_finish(timeout);
    /* The destinations get what is left of the same timeout, which is nothing. */
    assert_in_range(shipper_deadline, start + timeout, jp_monotonic_nanos());
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_hanging_drain_does_not_hold_up_exit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
