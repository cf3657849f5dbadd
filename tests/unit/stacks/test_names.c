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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(class_names_are_the_same_in_every_process),
        cmocka_unit_test(a_long_class_name_is_cut),
        cmocka_unit_test(threads_of_a_pool_share_a_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
