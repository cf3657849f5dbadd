#include "integrations/integrations.h"
#include "jvm/class_names.h"
#include "jvmpulse/util.h"
#include "sampling/thread_labels.h"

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

static void expect_class(const char *internal_name, const char *expected)
{
    char signature[CLASS_NAME_SIZE];
    char name[CLASS_NAME_SIZE];
    snprintf(signature, sizeof(signature), "L%s;", internal_name);
    class_name(signature, name);
    assert_string_equal(name, expected);
}

static void every_generator_gives_one_name(void **state)
{
    static const char *const cases[][2] = {
        {"a/Job$$Lambda$14+0x0000000800c01234", "a.Job$$Lambda"},
        {"a/Job$$Lambda+0x00007f84a0001234", "a.Job$$Lambda"},
        {"a/Job$$Lambda/0x00007f84a0001234", "a.Job$$Lambda"},
        {"a/Job$$Lambda$14", "a.Job$$Lambda"},
        {"Job$$Lambda+0x800000001", "Job$$Lambda"},
        {"a/Job_0x00007f84a0001234$$Lambda+0x00007f84a0005678", "a.Job$$Lambda"},
        {"java/lang/invoke/LambdaForm$MH+0x00007f84a0001234", "java.lang.invoke.LambdaForm$MH"},
        {"java/lang/invoke/LambdaForm$DMH/1418481495", "java.lang.invoke.LambdaForm$DMH"},
        {"jdk/MHProxy3/Runnable+0x00007f84a0001234", "jdk.MHProxy.Runnable"},
        {"com/sun/proxy/jdk/proxy1/$Proxy12", "com.sun.proxy.jdk.proxy.$Proxy"},
        {"a/$Proxy4", "a.$Proxy"},
        {"$Proxy4", "$Proxy"},
        {"jdk/internal/reflect/GeneratedConstructorAccessor7",
         "jdk.internal.reflect.GeneratedConstructorAccessor"},
        {"a/Dao$$EnhancerByGuice$$1048991", "a.Dao$$EnhancerByGuice"},
        {"a/Dao$$EnhancerByGuice$$-2146434657", "a.Dao$$EnhancerByGuice"},
        {"a/Dao$$EnhancerByGuice$$9f3ab2c1$$FastClassByGuice$$77e1", "a.Dao$$EnhancerByGuice"},
        {"a/Dao$$FastClassByGuice$$2097355+0x00007f84a0001234", "a.Dao$$FastClassByGuice"},
        {"a/Dao$$EnhancerByCGLIB$$e1f0a2_2", "a.Dao$$EnhancerByCGLIB"},
        {"a/Key$$KeyFactoryByCGLIB$$7fb24d72", "a.Key$$KeyFactoryByCGLIB"},
        {"a/Dao$$EnhancerBySpringCGLIB$$4f$$FastClassBySpringCGLIB$$1b",
         "a.Dao$$EnhancerBySpringCGLIB"},
        {"a/Dao$$SpringCGLIB$$0", "a.Dao$$SpringCGLIB"},
        {"a/Dao$$SpringCGLIB$$FastClass$$1", "a.Dao$$SpringCGLIB"},
        {"a/Dao$$EnhancerByMockitoWithCGLIB$$c0ffee12", "a.Dao$$EnhancerByMockitoWithCGLIB"},
        {"a/Dao$ByteBuddy$xQzRtuVw", "a.Dao$ByteBuddy"},
        {"a/Dao$auxiliary$xQzRtuVw", "a.Dao$auxiliary"},
        {"a/Dao$MockitoMock$h3Kd9Lq2$auxiliary$xQzRtuVw", "a.Dao$MockitoMock"},
        {"a/Dao$MockitoMock$1234567890", "a.Dao$MockitoMock"},
        {"a/Order$HibernateProxy$h3Kd9Lq2", "a.Order$HibernateProxy"},
        {"a/Order$HibernateBasicProxy$h3Kd9Lq2", "a.Order$HibernateBasicProxy"},
        {"a/Order$HibernateInstantiator$h3Kd9Lq2", "a.Order$HibernateInstantiator"},
        {"a/Order$HibernateAccessOptimizer$h3Kd9Lq2", "a.Order$HibernateAccessOptimizer"},
        {"a/Order_$$_jvst9c4_1f", "a.Order_$$_jvst"},
        {"a/Order_$$_javassist_12", "a.Order_$$_javassist"},
        {"a/Dao$Api$366014918$Proxy$_$$_WeldClientProxy", "a.Dao$Api$Proxy$_$$_WeldClientProxy"},
        {"spel/Ex2", "spel.Ex"},
        {"org/springframework/expression/spel/generated/CompiledExpression00012",
         "org.springframework.expression.spel.generated.CompiledExpression"},
        {"a/Order__Accessor_k3x9zq", "a.Order__Accessor"},
        {"a/Order__Instantiator_k3x9zq", "a.Order__Instantiator"},
        {"a/Order$Access4JacksonSerializer0a1b2c3d", "a.Order$Access4JacksonSerializer"},
        {"a/Order$Creator4JacksonDeserializerdeadbeef", "a.Order$Creator4JacksonDeserializer"},
        {"Script12$_run_closure1", "Script$_run_closure1"},
        {"script1700000000000123", "script"},
        {"Script_0cc175b9c0f1b6a831c399e269772661", "Script"},
        {"SimpleTemplateScript3", "SimpleTemplateScript"},
        {"groovy/tmp/templates/GStringTemplateScript3",
         "groovy.tmp.templates.GStringTemplateScript"},
        {"Runnable12_groovyProxy", "Runnable_groovyProxy"},
        {"jdk/nashorn/internal/scripts/Script$Recompilation$17$42AA$rules",
         "jdk.nashorn.internal.scripts.Script$Recompilation$42AA$rules"},
        {"org/openjdk/nashorn/internal/scripts/Script$5$rules",
         "org.openjdk.nashorn.internal.scripts.Script$rules"},
        {"StreamExecCalc$56", "StreamExecCalc"},
        {"GroupAggsHandler$i39", "GroupAggsHandler"},
        {"LocalHashAggregateWithKeys$12$1", "LocalHashAggregateWithKeys$1"},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++)
        expect_class(cases[i][0], cases[i][1]);
}

static void generated_methods_have_one_name(void **state)
{
    static const char *const cases[][2] = {
        {"place$accessor$Zx81kQpa", "place$accessor"},
        {"place$original$4hT0aaBc$accessor$4hT0aaBc", "place$original$accessor"},
        {"CGLIB$place$12", "CGLIB$place"},
        {"lambda$main$0", "lambda$main$0"},
        {"access$000", "access$000"},
        {"get$accessor$id", "get$accessor$id"},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        char name[CLASS_NAME_SIZE];
        snprintf(name, sizeof(name), "%s", cases[i][0]);
        drop_generated_method_parts(name);
        assert_string_equal(name, cases[i][1]);
    }
}

static void names_that_only_look_generated_stay(void **state)
{
    static const char *const names[] = {
        "Main$1",
        "a.StreamExecutor$1",
        "a.Net$Proxy2",
        "a.Net$Proxy4Socks",
        "a.$Proxy4Socks",
        "my.jdk.proxy2.Client",
        "a.Job$$LambdaRunner",
        "a.Job$$anonfun$run$1",
        "a.WiredByGuice$$anon$1",
        "a.ByteBuddy$Agent",
        "a.Dao$MockitoMocks$1",
        "a.Dao$auxiliary$1",
        "a.Dao$Proxy$_$$_WeldClientProxy",
        "a.Order$Access4JacksonSerializer",
        "a.Script1",
        "Script1Runner",
        "Script_add",
        "a.Order_Accessor_Factory",
        "a.C++",
        "a.Sum+0xyz",
        "a.Base64",
        "a.GeneratedClass$GeneratedIteratorForCodegenStage2",
    };
    for (size_t i = 0; i < JP_COUNT(names); i++)
        expect_class(names[i], names[i]);
}

static void a_long_class_name_is_cut(void **state)
{
    char signature[3 * CLASS_NAME_SIZE] = "[L";
    memset(signature + 2, 'x', sizeof(signature) - 3);
    char name[CLASS_NAME_SIZE];
    class_name(signature, name);
    assert_int_equal(strlen(name), CLASS_NAME_SIZE - 1);
}

/* Returns the number of labels. They point into `set`. */
static size_t read_labels(const char *name, struct label_set *set, struct label *labels)
{
    labels_of_thread_name(name, set);
    size_t count = 0;
    for (size_t offset = 0; label_set_next(set, &offset, &labels[count]);)
        count++;
    return count;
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
        struct label_set set;
        struct label labels[LABEL_SET_MAX_LABELS];
        assert_int_equal(read_labels(name, &set, labels), 1);
        assert_string_equal(labels[0].key->name, "thread");
        assert_string_equal(labels[0].value, cases[i][1]);
    }
}

static const char *label_of(char *name)
{
    static struct label_set set;
    struct label labels[LABEL_SET_MAX_LABELS];
    assert_int_equal(read_labels(name, &set, labels), 1);
    return labels[0].value;
}

static void ids_leave_a_label_and_words_stay(void **state)
{
    static const char *const cases[][2] = {
        {"query_93b885ad-fe0d-3089-8df6-34904fd59f71", "query"},
        {"app-ABCDEFAB-FE0D-3089-8DF6-ABCDEFABCDEF-StreamThread-1", "app-StreamThread"},
        {"cacheabcdefab_cdef_3089_8df6_34904fd59f71", "cache"},
        {"93b885ad-fe0d-3089-8df6-34904fd59f71", "[id]"},
        {"job-01ARZ3NDEKTSV4RRFFQ69G5FAV", "job"},
        {"trace 4bf92f3577b34da6a3ce929d0e0e4736 export", "trace export"},
        {"worker4bf92f3577b34da6", "worker"},
        {"deploy-9fceb02", "deploy"},
        {"Timer for a.Cache@1b6d3586", "Timer for a.Cache@"},
        {"Timer for a.Cache@b6d3", "Timer for a.Cache@"},
        {"channel-0xdeadbeef", "channel"},
        {"peer /fe80:0:0:0:1c2d:3e4f:aa:b:443 reader", "peer  reader"},
        {"peer /10.0.0.12:443 reader", "peer  reader"},
        {"peer [2001:db8::ff]:443", "peer []"},
        {"link 0a:1b:2c:3d:4e:ff", "link"},
        {"backup-2026-01-31T09:00:00.123Z-2", "backup"},
        {"backup-20260131T090000+0100", "backup"},
        {"backup 2026-01-31 09:00:00", "backup"},
        {"since 1769850000000ms", "since ms"},
        /* Decoys. */
        {"facade-decade-deadbeef", "facade-decade-deadbeef"},
        {"feed01-cafe0002", "feed-cafe"},
        {"add2db face2face", "add2db face2face"},
        {"Db2Feed-e2e-b2b-c3p0x", "Db2Feed-e2e-b2b-c3p0x"},
        {"Cafe::add", "Cafe::add"},
        {"reader@db", "reader@db"},
        {"sha256sum-i18n", "sha256sum-i18n"},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        char name[THREAD_NAME_SIZE];
        thread_name_fit(cases[i][0], name);
        assert_string_equal(label_of(name), cases[i][1]);
    }
}

/* A short hash can spell a word and a counter, as `feed0042` does, but seldom. */
static void random_ids_give_one_label(void **state)
{
    enum {
        ROUNDS = 20000
    };
    unsigned short seed[3] = {1, 2, 3};
    int strays = 0;
    for (int i = 0; i < ROUNDS; i++) {
        const unsigned a = (unsigned)jrand48(seed);
        const unsigned b = (unsigned)jrand48(seed);
        char name[THREAD_NAME_SIZE];
        snprintf(name, sizeof(name), "query_%08x-%04x-%04x-%04x-%04x%08x-io", a, b >> 16,
                 b & 0xffff, a & 0xffff, a >> 16, b);
        assert_string_equal(label_of(name), "query-io");
        snprintf(name, sizeof(name), "span-%08x%08x-io", a, b);
        assert_string_equal(label_of(name), "span-io");
        snprintf(name, sizeof(name), "build-%08x-io", a);
        strays += strcmp(label_of(name), "build-io") != 0;
    }
    assert_in_range(strays, 0, ROUNDS / 100);
}

static void a_long_name_is_cut_between_characters(void **state)
{
    static const char above_ffff[] = "\xed\xa0\xb5\xed\xb2\xb3";
    for (int padding = 0; padding < 6; padding++) {
        char name[2048];
        char fitted[THREAD_NAME_SIZE];
        char *end = name + sprintf(name, "%.*s", padding, "xxxxx");
        for (int i = 0; i < 100; i++)
            end = stpcpy(end, above_ffff);
        thread_name_fit(name, fitted);
        assert_int_equal(strlen(fitted), padding + (THREAD_NAME_SIZE - 1 - padding) / 6 * 6);

        stpcpy(end, "y (1/2)#0");
        thread_name_fit(name, fitted);
        assert_memory_equal(strstr(fitted, "...") - 6, above_ffff, 6);
        assert_memory_equal(strrchr(fitted, '.') + 1, above_ffff, 6);
    }
}

static void expect_flink(char *name, const char *thread, const char *operator, const char * subtask)
{
    struct label_set set;
    struct label labels[LABEL_SET_MAX_LABELS];
    assert_int_equal(read_labels(name, &set, labels), 3);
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

    struct label_set set;
    struct label labels[LABEL_SET_MAX_LABELS];
    assert_int_equal(read_labels(task, &set, labels), 3);
    assert_memory_equal(labels[1].value, "in0", 3);
    assert_non_null(strstr(labels[1].value, "0out"));
    expect_flink(source, "Source Data Fetcher", labels[1].value, "32767");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(class_names_are_the_same_in_every_process),
        cmocka_unit_test(every_generator_gives_one_name),
        cmocka_unit_test(generated_methods_have_one_name),
        cmocka_unit_test(names_that_only_look_generated_stay),
        cmocka_unit_test(a_long_class_name_is_cut),
        cmocka_unit_test(threads_of_a_pool_share_a_label),
        cmocka_unit_test(ids_leave_a_label_and_words_stay),
        cmocka_unit_test(random_ids_give_one_label),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
        cmocka_unit_test(flink_names_are_read_from_the_right),
        cmocka_unit_test(long_operators_stay_apart_and_agree_with_their_source_threads),
    };
    integrations_register();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
