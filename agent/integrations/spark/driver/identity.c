/* Spark: the process's place in an application. */
#include "hooks/transform.h"
#include "integrations/integrations.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "support/status.h"

#include <classfile_constants.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/*
 * Reads the application's id and name, and the executor's id, out of Spark's SparkEnv. It
 * initialises no class, runs none of Spark's code and keeps none of its objects alive.
 */

#define LOCAL_REFERENCES 32

/* The class of Scala's `object SparkEnv`, once it is loaded. */
static _Atomic(jweak) companion;

static bool has_signature(jclass class, const char *wanted)
{
    char *signature = NULL;
    (*jvm_env())->GetClassSignature(jvm_env(), class, &signature, NULL);
    const bool same = signature && strcmp(signature, wanted) == 0;
    jvm_free(signature);
    return same;
}

static void JNICALL on_class_prepare(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
    if (companion || !has_signature(class, "Lorg/apache/spark/SparkEnv$;"))
        return;
    jweak found = (*jni)->NewWeakGlobalRef(jni, class);
    jweak none = NULL;
    if (!atomic_compare_exchange_strong(&companion, &none, found))
        (*jni)->DeleteWeakGlobalRef(jni, found);
}

static jvmtiEnv *watch_classes(JNIEnv *jni)
{
    jvmtiEnv *env = jvm_listen(NULL, &(jvmtiEventCallbacks){.ClassPrepare = on_class_prepare});
    if (!jvm_enable(env, JVMTI_EVENT_CLASS_PREPARE, true))
        return env;
    jclass *classes = NULL;
    const jint count = loaded_classes(jni, &classes);
    for (jint i = 0; i < count; i++) {
        on_class_prepare(env, jni, NULL, classes[i]);
        (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    jvm_free(classes);
    return env;
}

/* NULL until Spark itself has initialised it. */
static jclass find_companion(JNIEnv *jni)
{
    static bool started;
    static jvmtiEnv *watching;
    if (!started)
        watching = watch_classes(jni);
    started = true;
    jclass class = companion ? (*jni)->NewLocalRef(jni, companion) : NULL;
    if (!class)
        return NULL;
    jvm_enable(watching, JVMTI_EVENT_CLASS_PREPARE, false);
    watching = NULL;
    return jvm_class_has_status(class, JVMTI_CLASS_STATUS_INITIALIZED) ? class : NULL;
}

/* Scala may put the class's name and `$$` before that of a private field. */
static bool is_reference_named(jclass class, jfieldID field, const char *wanted)
{
    char *name = NULL;
    char *type = NULL;
    if ((*jvm_env())->GetFieldName(jvm_env(), class, field, &name, &type, NULL))
        return false;
    const char *expanded = strstr(name, "$$");
    const bool same = *type == 'L' && strcmp(expanded ? expanded + 2 : name, wanted) == 0;
    jvm_free(name);
    jvm_free(type);
    return same;
}

/* Static or not, which differs between Scala's versions. Unlike GetFieldID it never throws. */
static jobject read_field(JNIEnv *jni, jclass class, jobject object, const char *name)
{
    jint count = 0;
    jfieldID *fields = NULL;
    if ((*jvm_env())->GetClassFields(jvm_env(), class, &count, &fields))
        return NULL;
    jobject value = NULL;
    for (jint i = 0; i < count && !value; i++) {
        jint modifiers = 0;
        if (!is_reference_named(class, fields[i], name) ||
            (*jvm_env())->GetFieldModifiers(jvm_env(), class, fields[i], &modifiers))
            continue;
        if (modifiers & JVM_ACC_STATIC)
            value = (*jni)->GetStaticObjectField(jni, class, fields[i]);
        else if (object)
            value = (*jni)->GetObjectField(jni, object, fields[i]);
    }
    jvm_free(fields);
    return value;
}

/* Accepts NULL. */
static jobject follow(JNIEnv *jni, jobject object, const char *name)
{
    jobject value = NULL;
    jclass class = object ? (*jni)->GetObjectClass(jni, object) : NULL;
    for (; class && !value; class = (*jni)->GetSuperclass(jni, class))
        value = read_field(jni, class, object, name);
    return value;
}

/* Leaves `out` alone unless the value is a string. */
static void read_string(JNIEnv *jni, jobject value, cluster_text out)
{
    if (!value || !has_signature((*jni)->GetObjectClass(jni, value), "Ljava/lang/String;"))
        return;
    const char *text = (*jni)->GetStringUTFChars(jni, value, NULL);
    if (jvm_clear_exception(jni) || !text)
        return;
    snprintf(out, CLUSTER_TEXT_SIZE, "%s", text);
    (*jni)->ReleaseStringUTFChars(jni, value, text);
}

struct setting {
    const char *name;
    jstring key; /* Kept, so that a look allocates nothing on a heap that may be full. */
};

/* The map is the JDK's and its keys are strings, so the call takes no lock and runs only that. */
static void read_setting(JNIEnv *jni, jobject map, struct setting *setting, cluster_text out)
{
    jclass class = (*jni)->GetObjectClass(jni, map);
    if (!has_signature(class, "Ljava/util/concurrent/ConcurrentHashMap;"))
        return;
    jstring key = setting->key ? NULL : (*jni)->NewStringUTF(jni, setting->name);
    if (key)
        setting->key = (*jni)->NewGlobalRef(jni, key);
    if (jvm_clear_exception(jni) || !setting->key)
        return;
    jmethodID get =
        (*jni)->GetMethodID(jni, class, "get", "(Ljava/lang/Object;)Ljava/lang/Object;");
    jobject value = get ? (*jni)->CallObjectMethod(jni, map, get, setting->key) : NULL;
    if (!jvm_clear_exception(jni))
        read_string(jni, value, out);
}

/* Tells whether an application runs and has its id. For one thread only. */
static bool spark_env_read(JNIEnv *jni, struct cluster *out)
{
    static struct setting id = {.name = "spark.app.id"};
    static struct setting name = {.name = "spark.app.name"};
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_clear_exception(jni);
        return false;
    }
    jclass class = find_companion(jni);
    jobject env = class ? follow(jni, read_field(jni, class, NULL, "MODULE$"), "env") : NULL;
    jobject settings = follow(jni, follow(jni, env, "conf"), "settings");
    if (settings) {
        read_setting(jni, settings, &id, out->app_id);
        read_setting(jni, settings, &name, out->service);
        read_string(jni, follow(jni, env, "executorId"), out->executor);
    }
    (*jni)->PopLocalFrame(jni, NULL);
    return *out->app_id;
}

/* The command line. */

#define SPARK "org.apache.spark."
#define DATABRICKS_DRIVER "com.databricks.backend.daemon.driver.DriverDaemon"

static void offer_property(cluster_text value, const struct process_facts *facts, const char *name)
{
    JP_AUTO_FREE char *property = facts->property(name);
    cluster_offer(value, property);
}

static void spark_executor(const struct process_facts *facts, struct cluster *out)
{
    out->role = "executor";
    out->is_pending = true;
    cluster_offer_after(out->app_id, facts->command, " --app-id ");
    cluster_offer(out->app_id, facts_variable(facts, "SPARK_APPLICATION_ID"));
    cluster_offer_after(out->executor, facts->command, " --executor-id ");
    cluster_offer(out->executor, facts_variable(facts, "SPARK_EXECUTOR_ID"));
    /* The pods of a StatefulSet all start with this, and then ask the driver for their ids. */
    if (strcmp(out->executor, "EXECID") == 0)
        *out->executor = '\0';
    cluster_offer(out->service, "spark");
}

static void spark_driver(const struct process_facts *facts, struct cluster *out)
{
    out->role = "driver";
    out->is_pending = true;
    cluster_offer(out->executor, "driver");
    offer_property(out->service, facts, "spark.app.name");
    cluster_offer(out->service, "spark");
}

static void spark_application_master(const struct process_facts *facts, struct cluster *out)
{
    cluster_offer_yarn_application(out->app_id, facts, "spark.yarn.app.container.log.dir");
    spark_driver(facts, out);
}

static bool is_program(const char *word, size_t size)
{
    static const char *const endings[] = {".jar", ".py", ".R", "-shell", "spark-internal"};
    for (size_t i = 0; i < JP_COUNT(endings); i++) {
        const size_t length = strlen(endings[i]);
        if (size >= length && memcmp(word + size - length, endings[i], length) == 0)
            return !memchr(word, '=', size);
    }
    return false;
}

/* What follows the program is the application's own, and may look like anything. */
static char *submit_options(const char *command)
{
    const char *word = command;
    for (bool is_value = false; *word; word += *word == ' ') {
        const size_t size = strcspn(word, " ");
        if (!is_value && is_program(word, size))
            break;
        is_value = strncmp(word, "--", 2) == 0 && strncmp(word, "--verbose ", size + 1) != 0 &&
                   strncmp(word, "--supervise ", size + 1) != 0 && !memchr(word, '=', size);
        word += size;
    }
    char *options = NULL;
    return asprintf(&options, "%.*s ", (int)(word - command), command) < 0 ? NULL : options;
}

/* From the properties file, whose lines read `key value` or `key=value`. */
static void offer_default_mode(cluster_text mode, const struct process_facts *facts,
                               const char *options)
{
    cluster_text file = "";
    cluster_text folder = "";
    cluster_offer_after(file, options, " --properties-file ");
    if (*file)
        cluster_offer(folder, *file == '/' ? "/" : ".");
    cluster_offer(folder, facts_variable(facts, "SPARK_CONF_DIR"));
    if (!*folder)
        snprintf(folder, sizeof folder, "%s/conf", facts_variable(facts, "SPARK_HOME"));
    JP_AUTO_FREE char *lines = facts->read_file(folder, *file ? file : "spark-defaults.conf");
    cluster_text found = "";
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        (void)sscanf(line, " spark.submit.deployMode%*[ \t=:]%15[a-z]", found);
    cluster_offer(mode, found);
}

static bool only_submits(const struct process_facts *facts, const char *options)
{
    static const char *const other_actions[] = {" --kill ", " --status ", " --version ", " --help ",
                                                " --master yarn-cluster "};
    for (size_t i = 0; i < JP_COUNT(other_actions); i++) {
        if (strstr(options, other_actions[i]))
            return true;
    }
    cluster_text mode = "";
    cluster_offer_after(mode, options, " --deploy-mode ");
    cluster_offer_after(mode, options, " --deploy-mode=");
    cluster_offer_after(mode, options, " spark.submit.deployMode=");
    offer_property(mode, facts, "spark.submit.deployMode");
    offer_default_mode(mode, facts, options);
    return strcmp(mode, "cluster") == 0;
}

/* A YARN container around it is that of a scheduler such as Oozie, not the application's. */
static void spark_submit(const struct process_facts *facts, struct cluster *out)
{
    JP_AUTO_FREE char *options = submit_options(facts->command);
    if (!options || only_submits(facts, options))
        return;
    cluster_offer(out->app_id, facts_variable(facts, "SPARK_APPLICATION_ID"));
    cluster_offer_after(out->service, options, " --class ");
    spark_driver(facts, out);
}

static const struct {
    const char *main_class;
    void (*describe)(const struct process_facts *facts, struct cluster *out);
} launchers[] = {
    {SPARK "executor.CoarseGrainedExecutorBackend", spark_executor},
    {SPARK "executor.YarnCoarseGrainedExecutorBackend", spark_executor},
    {SPARK "scheduler.cluster.k8s.KubernetesExecutorBackend", spark_executor},
    {SPARK "deploy.SparkSubmit", spark_submit},
    {SPARK "deploy.worker.DriverWrapper", spark_driver},
    {SPARK "deploy.yarn.ApplicationMaster", spark_application_master},
};

static bool detect(const struct process_facts *facts, struct cluster *out)
{
    cluster_offer(out->pod, facts_variable(facts, "SPARK_EXECUTOR_POD_NAME"));
    for (size_t i = 0; i < JP_COUNT(launchers); i++) {
        if (facts_main_class_is(facts, launchers[i].main_class)) {
            launchers[i].describe(facts, out);
            return true;
        }
    }
    /* Any program with Spark on its class path may make itself a driver. */
    JP_AUTO_FREE char *class_path = facts->property("java.class.path");
    out->is_pending |= strncmp(facts->command, SPARK, strlen(SPARK)) != 0 && class_path &&
                       strstr(class_path, "spark-core_");
    out->is_pending |= facts_main_class_is(facts, DATABRICKS_DRIVER);
    return false;
}

/* The hooks have met SparkEnv, whether or not they know its version. */
static bool has_spark_appeared(void)
{
    json_auto_t *failure = status_why_off("integration.spark_driver");
    return failure || hooks_are_active(&spark_driver_hooks);
}

/* SparkEnv has the last word on the role, whatever the command line suggested. */
static bool detect_late(JNIEnv *jni, struct cluster *out)
{
    out->is_pending = out->is_pending || has_spark_appeared();
    if (!out->is_pending || !spark_env_read(jni, out))
        return false;
    if (*out->executor)
        out->role = strcmp(out->executor, "driver") == 0 ? "driver" : "executor";
    return true;
}

static void (*_Atomic on_context_stop)(void);

void spark_on_context_stop(void (*listener)(void))
{
    on_context_stop = listener;
}

void spark_context_stops(void)
{
    if (on_context_stop)
        on_context_stop();
}

const struct integration spark_integration = {
    .cluster = {.detect = detect, .detect_late = detect_late},
};
