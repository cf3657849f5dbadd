/* The window thread with a profiler whose drain never returns, in a JVM that is only a stand-in. */
#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "profilers/pressure/pressure.h"
#include "runtime/drain.h"
#include "runtime/ending.h"
#include "runtime/profilers.h"
#include "runtime/windows.h"
#include "sampling/samples.h"
#include "settings/snapshot.h"
#include "ship/shipper.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static sem_t draining;
static int64_t shipper_deadline;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct window noted[2];
static size_t noted_count;

static void hang(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    sem_post(&draining);
    for (;;)
        pause();
}

static void note(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    assert_null(jni);
    assert_in_range(noted_count, 0, JP_COUNT(noted) - 1);
    noted[noted_count++] = *window;
}

static const struct profiler hanging = {.name = "hanging", .enters_jvm = true, .drain = hang};
static const struct profiler noting = {.name = "noting", .drain = note};
const struct profiler *const profilers[] = {&hanging, &noting, NULL};

void samples_lock(void)
{
    pthread_mutex_lock(&lock);
}

void samples_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

int64_t ending_poll(JNIEnv *jni)
{
    return INT64_MAX;
}

bool ending_follows_error(void)
{
    return false;
}

bool ending_awaits_exit_code(void)
{
    return false;
}

json_t *ending_settle(int exit_code)
{
    return NULL;
}

json_t *ending_describe(JNIEnv *jni, bool is_last)
{
    return NULL;
}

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

struct bell poll_bell;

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

static void discard(struct record_sink *sink, struct record record)
{
    json_decref(record.fields);
}

struct record_sink *shipper_sink(void)
{
    static struct record_sink sink = {discard};
    return &sink;
}

void shipper_secure(int64_t deadline)
{
}

void shipper_flush(void)
{
}

void shipper_finish(int64_t deadline)
{
    shipper_deadline = deadline;
}

static int start_and_hang(void **state)
{
    static const struct options options = {.interval_ns = 10 * JP_NANOS_PER_MILLI,
                                           .method_window_ns = JP_NANOS_PER_SECOND};
    sem_init(&draining, 0, 0);
    settings_publish(&options);
    settings_lock(); /* It stays held, since exit must not need it. */
    windows_start(&fake_jni);
    return sem_wait(&draining);
}

static void a_report_drains_the_others_for_both_windows(void **state)
{
    samples_lock();
    drain_note_full_heap();
    drain_window_for_report(false, REPORT_FULL_HEAP);
    samples_unlock();
    assert_int_equal(noted_count, 2);
    assert_int_equal(noted[0].end_ms, noted[1].start_ms);
    assert_true(!noted[0].heap_exhausted && noted[1].heap_exhausted);
}

static void a_hanging_drain_does_not_hold_up_exit(void **state)
{
    const int64_t timeout = 50 * JP_NANOS_PER_MILLI;
    const int64_t start = jp_monotonic_nanos();
    windows_finish(timeout);
    /* The destinations get what is left of the same timeout, which is nothing. */
    assert_in_range(shipper_deadline, start + timeout, jp_monotonic_nanos());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_drains_the_others_for_both_windows),
        cmocka_unit_test(a_hanging_drain_does_not_hold_up_exit)};
    return cmocka_run_group_tests(tests, start_and_hang, NULL);
}
