#include "integrations/flink/graph.h"

#include "integrations/flink/fields.h"
#include "jvm/jvm.h"
#include "jvmpulse/text.h"
#include "support/status.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    LOCAL_REFERENCES = 16,
    MAX_VERTICES = 1024, /* In one window. */
    MAX_DATA_SETS = 256, /* That one vertex reads, or writes. */
};

/* Never held across a call into the JVM. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The records' fields, by job id and vertex id, so that a vertex's subtasks share one. */
static json_t *noted;

/* Each gives the id of a data set, or "" for one that is no edge. False if it cannot be read. */
typedef bool data_set_reader(JNIEnv *jni, jobject end, char id[FLINK_ID_SIZE]);

static bool read_input(JNIEnv *jni, jobject gate, char id[FLINK_ID_SIZE])
{
    jobject wrapped = flink_object(jni, gate, "inputGate"); /* Of an InputGateWithMetrics. */
    if (wrapped)
        gate = wrapped;
    jobject type = flink_object(jni, gate, "consumedPartitionType");
    JP_AUTO_FREE char *type_name = flink_text(jni, type, "name");
    if (!type_name || !flink_id(jni, flink_object(jni, gate, "consumedResultId"), id))
        return false;
    /* The writer of any other type spills to disk, so this reader cannot hold it up. */
    if (!strstr(type_name, "PIPELINED"))
        *id = '\0';
    return true;
}

static bool read_output(JNIEnv *jni, jobject partition, char id[FLINK_ID_SIZE])
{
    jobject of_attempt = flink_object(jni, partition, "partitionId");
    jobject of_subtask = flink_object(jni, of_attempt, "partitionId");
    return flink_id(jni, flink_object(jni, of_subtask, "intermediateDataSetID"), id);
}

/* Appends to `ids`. False if this version's fields are not the known ones. */
static bool list_data_sets(JNIEnv *jni, jobjectArray ends, data_set_reader *read, json_t *ids)
{
    bool is_known = ends != NULL;
    const jsize count = ends ? (*jni)->GetArrayLength(jni, ends) : 0;
    status_dropped("flinkDataSets", count > MAX_DATA_SETS ? (uint64_t)(count - MAX_DATA_SETS) : 0);
    for (jsize i = 0; is_known && i < JP_MIN(count, MAX_DATA_SETS); i++) {
        if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
            jvm_clear_exception(jni);
            status_dropped("flinkDataSets", 1);
            continue;
        }
        char id[FLINK_ID_SIZE];
        is_known = read(jni, (*jni)->GetObjectArrayElement(jni, ends, i), id);
        (*jni)->PopLocalFrame(jni, NULL);
        if (is_known && *id && json_array_append_new(ids, json_string(id)) != 0)
            status_dropped("flinkDataSets", 1);
    }
    return is_known;
}

static bool is_noted(const char *key)
{
    pthread_mutex_lock(&lock);
    const bool found = json_object_get(noted, key) != NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

/* Takes over `fields`, which may be NULL. */
static void keep(const char *key, json_t *fields)
{
    pthread_mutex_lock(&lock);
    if (!noted)
        noted = json_object();
    const bool kept =
        json_object_size(noted) < MAX_VERTICES && json_object_set(noted, key, fields) == 0;
    json_decref(fields);
    pthread_mutex_unlock(&lock);
    status_dropped("flinkTasks", !kept);
}

static void report_unknown_version(const char *what)
{
    status_off("flink.graph",
               "this version of Flink keeps a task's %s elsewhere, so the job's graph and the "
               "cause of back pressure are not known",
               what);
}

void flink_graph_note(JNIEnv *jni, jobject task, const char *job, const char *operator_name)
{
    char job_id[FLINK_ID_SIZE];
    char vertex_id[FLINK_ID_SIZE];
    if (!flink_id(jni, flink_object(jni, task, "jobId"), job_id) ||
        !flink_id(jni, flink_object(jni, task, "vertexId"), vertex_id)) {
        report_unknown_version("ids");
        return;
    }
    char key[2 * FLINK_ID_SIZE];
    snprintf(key, sizeof key, "%s%s", job_id, vertex_id);
    if (is_noted(key))
        return;
    json_t *reads = json_array();
    json_t *writes = json_array();
    const bool is_known =
        list_data_sets(jni, flink_array(jni, task, "inputGates"), read_input, reads) &&
        list_data_sets(jni, flink_array(jni, task, "partitionWriters"), read_output, writes);
    json_t *fields = json_pack("{so ss so ss so so}", "job", jp_json_cstring(job), "jobId", job_id,
                               "operator", jp_json_cstring(operator_name), "vertexId", vertex_id,
                               "reads", reads, "writes", writes);
    if (is_known) {
        keep(key, fields);
    } else {
        json_decref(fields);
        report_unknown_version("inputs and outputs");
    }
}

void flink_graph_drain(const struct window *window, struct record_sink *sink)
{
    pthread_mutex_lock(&lock);
    json_auto_t *vertices = noted;
    noted = NULL;
    pthread_mutex_unlock(&lock);

    const char *key;
    json_t *fields;
    json_object_foreach (vertices, key, fields) {
        json_t *record = json_pack("{sI sI}", "startMillis", (json_int_t)window->start_ms,
                                   "endMillis", (json_int_t)window->end_ms);
        if (json_object_update(record, fields) != 0) {
            json_decref(record);
            record = NULL;
        }
        sink_emit(sink, "FlinkTask", record);
    }
}
