#include "jvm/class_names.h"
#include "jvm/thread_labels.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void class_names_are_the_same_in_every_process(void **state)
{
    static const char *const cases[][2] = {
        {"Ljava/util/HashMap$Node;", "java.util.HashMap$Node"},
        {"[B", "byte[]"},
        {"[[Ljava/lang/String;", "java.lang.String[][]"},
        {"La/Job$$Lambda$351/605293351;", "a.Job$$Lambda"},
        {"La/Job$$Lambda$14/0x0000000840066840;", "a.Job$$Lambda"},
        {"La/Job$$Lambda$14.0x00007f84a0;", "a.Job$$Lambda"},
        {"La/Job$$Lambda.0x00007f84a0;", "a.Job$$Lambda"},
        {"Ljava/lang/invoke/LambdaForm$MH.0x00007f84a0;", "java.lang.invoke.LambdaForm$MH"},
        {"Ljdk/proxy2/$Proxy17;", "jdk.proxy.$Proxy"},
        {"Lcom/sun/proxy/$Proxy3;", "com.sun.proxy.$Proxy"},
        {"Lsun/reflect/GeneratedMethodAccessor12;", "sun.reflect.GeneratedMethodAccessor"},
        {"La/Dao$$EnhancerBySpringCGLIB$$4f2a;", "a.Dao$$EnhancerBySpringCGLIB"},
        {"La/Job$1;", "a.Job$1"},
        {"Lscala/Tuple2;", "scala.Tuple2"},
        {"La/face;", "a.face"},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        char name[CLASS_NAME_SIZE];
        class_name(cases[i][0], name);
        assert_string_equal(name, cases[i][1]);
    }
}

static void a_long_class_name_is_cut(void **state)
{
    char signature[3 * CLASS_NAME_SIZE] = "[L";
    memset(signature + 2, 'x', sizeof(signature) - 3);
    char name[CLASS_NAME_SIZE];
    class_name(signature, name);
    assert_int_equal(strlen(name), CLASS_NAME_SIZE - 1);
}

static void threads_of_a_pool_share_a_label(void **state)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"pool-1-thread-3", "pool-thread"},
        {"ForkJoinPool.commonPool-worker-12", "ForkJoinPool.commonPool-worker"},
        {"GC Thread#0", "GC Thread"},
        {"qtp1234567-56", "qtp"},
        {"http-nio-8080-exec-7", "http-nio-exec"},
        {"C2 CompilerThread0", "C2 CompilerThread"},
        {"Log4j2-TF-1-Scheduled-2", "Log4j2-TF-Scheduled"},
        {"7-worker", "worker"},
        {"Executor task launch worker-7", "Executor task launch worker"},
        {"Executor task idle worker#71", "Executor task launch worker"},
        {"OutputFlusher for parse -> score (1/1)#0", "OutputFlusher"},
        {"OutputFlusher for Source: gen", "OutputFlusher"},
        {"Time Trigger for Window(5000) (2/4)#1", "Time Trigger"},
        {"System Time Trigger for Map (2/4)#1", "System Time Trigger"},
        {"copy (5/4)#0", "copy ()"},
        {"42", "42"},
        {"", ""},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        char name[64];
        snprintf(name, sizeof(name), "%s", cases[i][0]);
        struct jp_label labels[THREAD_LABELS_MAX];
        assert_int_equal(thread_labels(name, labels), 1);
        assert_string_equal(labels[0].key, "thread");
        assert_string_equal(labels[0].value, cases[i][1]);
    }
}

static void expect_flink(char *name, const char *thread, const char *operator, const char * subtask)
{
    struct jp_label labels[THREAD_LABELS_MAX];
    assert_int_equal(thread_labels(name, labels), 3);
    assert_string_equal(labels[0].value, thread);
    assert_string_equal(labels[1].value, operator);
    assert_string_equal(labels[2].value, subtask);
}

static void flink_names_are_read_from_the_right(void **state)
{
    static const char *const cases[][4] = {
        {"parse -> score (1/4)#0", "Flink task", "parse -> score", "0"},
        {"a (1/2)#0 b (100/128)#12", "Flink task", "a (1/2)#0 b", "99"},
        {"Legacy Source Thread - Source: x (2/2)#0", "Legacy Source Thread", "Source: x", "1"},
        {"Source Data Fetcher for Source: x (1/1)#3", "Source Data Fetcher", "Source: x", "0"},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        char name[THREAD_NAME_SIZE];
        thread_name_fit(cases[i][0], name);
        expect_flink(name, cases[i][1], cases[i][2], cases[i][3]);
    }
}

static void long_operators_stay_apart_and_agree_with_their_source_threads(void **state)
{
    char name[4096];
    char task[THREAD_NAME_SIZE];
    char other[THREAD_NAME_SIZE];
    char source[THREAD_NAME_SIZE];
    snprintf(name, sizeof name, "Source Data Fetcher for in%01000d%01000dout (32768/32768)#999", 1,
             0);
    char *operator= strstr(name, "in0");
    thread_name_fit(name, source);
    thread_name_fit(operator, task);
    operator[500] = 'x';
    thread_name_fit(operator, other);
    assert_string_not_equal(task, other);

    struct jp_label labels[THREAD_LABELS_MAX];
    assert_int_equal(thread_labels(task, labels), 3);
    assert_memory_equal(labels[1].value, "in0", 3);
    assert_non_null(strstr(labels[1].value, "0out"));
    expect_flink(source, "Source Data Fetcher", labels[1].value, "32767");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(class_names_are_the_same_in_every_process),
        cmocka_unit_test(a_long_class_name_is_cut),
        cmocka_unit_test(threads_of_a_pool_share_a_label),
        cmocka_unit_test(flink_names_are_read_from_the_right),
        cmocka_unit_test(long_operators_stay_apart_and_agree_with_their_source_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
