#include "integrations/integrations.h"
#include "integrations/spark/driver/generated_code.h"
#include "integrations/spark/driver/private_text.h"
#include "jvm/cluster.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define SPARK "org.apache.spark."
#define SUBMIT SPARK "deploy.SparkSubmit "
#define FLINK "org.apache.flink."
#define YARN_CONTAINER "container_e17_1700_0042_01_000005"
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"

/* `world` holds variables, properties and files, all as NAME=VALUE. */
struct example {
    const char *expected;
    const char *command;
    char *world[4];
};

static struct process_facts facts;

static char *look_up(const char *name)
{
    const char *value = facts_variable(&facts, name);
    return *value ? strdup(value) : NULL;
}

static char *read_file(const char *folder, const char *name)
{
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return look_up(path);
}

static void enter(const struct example *example)
{
    facts = (struct process_facts){example->command, example->world, "box", 77, look_up, read_file};
}

/* role|appId|executor|service, and a question mark if Spark is to be asked for more. */
static void check_clusters(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        enter(&examples[i]);
        struct cluster found;
        cluster_detect(&facts, &found);
        char text[1024];
        snprintf(text, sizeof text, "%s|%s|%s|%s%s", found.role ? found.role : "", found.app_id,
                 found.executor, found.service, found.is_pending ? "?" : "");
        assert_string_equal(text, examples[i].expected);
    }
}

static void spark_executors(void **state)
{
    static const struct example examples[] = {
        {"executor|app-1-0|3|spark?",
         SPARK "executor.CoarseGrainedExecutorBackend --executor-id 3 --cores 1 --app-id app-1-0",
         {0}},
        {"executor|application_1_2|12|spark?",
         SPARK
         "executor.YarnCoarseGrainedExecutorBackend --app-id application_1_2 --executor-id 12",
         {"CONTAINER_ID=" YARN_CONTAINER}},
        {"executor|spark-ab|4|spark?",
         SPARK "scheduler.cluster.k8s.KubernetesExecutorBackend --app-id",
         {"SPARK_APPLICATION_ID=spark-ab", "SPARK_EXECUTOR_ID=4"}},
        {"executor|spark-ab||spark?",
         SPARK "scheduler.cluster.k8s.KubernetesExecutorBackend --executor-id EXECID",
         {"SPARK_APPLICATION_ID=spark-ab", "SPARK_EXECUTOR_ID=EXECID"}},
    };
    check_clusters(examples, JP_COUNT(examples));
}

static void spark_drivers(void **state)
{
    static const struct example examples[] = {
        {"driver||driver|a.Job?", SUBMIT "--master local[2] --class a.Job job.jar", {0}},
        {"driver||driver|a.Job?",
         SUBMIT "--master yarn --jars x.jar --class a.Job --verbose job.jar --deploy-mode cluster",
         {"CONTAINER_ID=" YARN_CONTAINER}},
        {"driver||driver|spark?",
         SUBMIT "--conf spark.executor.extraJavaOptions=-Xss1m --app-id x job.py --help",
         {"SPARK_HOME=/s", "/s/conf/spark-defaults.conf=# spark.submit.deployMode cluster"}},
        {"driver||driver|nightly?",
         SPARK "deploy.worker.DriverWrapper spark://Worker@w:1 job.jar a.Job",
         {"spark.app.name=nightly"}},
        {"driver|application_1700_0042|driver|spark?",
         SPARK "deploy.yarn.ApplicationMaster --class a.Job",
         {"CONTAINER_ID=" YARN_CONTAINER}},
        {"driver|application_17_0001|driver|spark?",
         SPARK "deploy.yarn.ApplicationMaster",
         {"spark.yarn.app.container.log.dir=/logs/container_17_0001_01_000001"}},
        {"driver|spark-ab|driver|a.Job?",
         SUBMIT "--deploy-mode client --properties-file p --class a.Job local:///job.jar",
         {"SPARK_APPLICATION_ID=spark-ab", "./p=spark.submit.deployMode=cluster"}},
        {"|||?", "a.Embedding", {"java.class.path=lib/spark-core_2.12-3.5.5.jar"}},
        {"|||?", "com.databricks.backend.daemon.driver.DriverDaemon", {0}},
    };
    check_clusters(examples, JP_COUNT(examples));
}

static void what_is_no_driver(void **state)
{
    static const struct example examples[] = {
        {"|||", SUBMIT "--master yarn --deploy-mode cluster --class a.Job job.jar", {0}},
        {"|||", SUBMIT "--jars x.jar --conf spark.submit.deployMode=cluster job.jar", {0}},
        {"|||",
         SUBMIT "job.jar",
         {"SPARK_CONF_DIR=/c",
          "/c/spark-defaults.conf=a b\r\nspark.submit.deployMode  cluster\r\n"}},
        {"|||", SUBMIT "--kill driver-1", {0}},
        {"|||", SUBMIT "--version", {0}},
        {"|||", SPARK "deploy.yarn.ExecutorLauncher --arg h:1", {"CONTAINER_ID=" YARN_CONTAINER}},
        {"|||", SPARK "deploy.master.Master", {"java.class.path=spark-core_2.12.jar"}},
        {"|||", SPARK "deploy.worker.Worker", {"java.class.path=spark-core_2.12.jar"}},
        {"|||", FLINK "client.cli.CliFrontend run job.jar", {0}},
        {"|||", "a.Shop " SUBMIT "--app-id 1", {0}},
        {"|||", "", {0}},
    };
    check_clusters(examples, JP_COUNT(examples));
}

static void flink_processes(void **state)
{
    static const struct example examples[] = {
        {"taskmanager||box:77|flink", FLINK "runtime.taskexecutor.TaskManagerRunner", {0}},
        {"taskmanager|flink-jm:7000|box:77|flink",
         FLINK "runtime.taskexecutor.TaskManagerRunner --configDir /c",
         {"/c/config.yaml=\xef\xbb\xbfjobmanager:\r\n  # a: b\r\n  rpc:\r\n    address: "
          "'jm'\r\n\r\n"
          "    port: 7000 # c\r\nrest:\r\n  rpc:\r\n    address: no\r\n"}},
        {"jobmanager|flink-box:6123||flink",
         FLINK "runtime.entrypoint.StandaloneSessionClusterEntrypoint",
         {"FLINK_CONF_DIR=/c", "/c/flink-conf.yaml=jobmanager.rpc.address: localhost"}},
        {"jobmanager|orders||flink",
         FLINK "container.entrypoint.StandaloneApplicationClusterEntryPoint"
               " -D high-availability.cluster-id=orders",
         {"./config.yaml=high-availability.cluster-id: other"}},
        {"taskmanager|application_1700_0042|" YARN_CONTAINER "|flink",
         FLINK "yarn.YarnTaskExecutorRunner -Dtaskmanager.resource-id=" YARN_CONTAINER,
         {"log.file=/logs/" YARN_CONTAINER "/taskmanager.log"}},
        {"jobmanager|application_1_2||my job",
         FLINK "yarn.entrypoint.YarnSessionClusterEntrypoint",
         {"_APP_ID=application_1_2", "./config.yaml=yarn.application.name: my job"}},
        {"jobmanager|application_1700_0042||flink",
         FLINK "yarn.entrypoint.YarnJobClusterEntrypoint",
         {"CONTAINER_ID=" YARN_CONTAINER}},
        {"jobmanager|application_1_2||flink",
         FLINK "yarn.entrypoint.YarnApplicationClusterEntryPoint",
         {"_APP_ID=application_1_2"}},
        {"taskmanager|orders|orders-taskmanager-1-2|orders",
         FLINK "kubernetes.taskmanager.KubernetesTaskExecutorRunner --configDir /c"
               " -Dtaskmanager.resource-id=orders-taskmanager-1-2",
         {"/c/config.yaml=kubernetes:\n  cluster-id: orders"}},
        {"jobmanager|orders||orders",
         FLINK "kubernetes.entrypoint.KubernetesSessionClusterEntrypoint",
         {"./config.yaml=kubernetes.cluster-id: orders"}},
        {"jobmanager|orders||orders",
         FLINK "kubernetes.entrypoint.KubernetesApplicationClusterEntrypoint"
               " -D kubernetes.cluster-id=orders",
         {0}},
    };
    check_clusters(examples, JP_COUNT(examples));
}

#define CGROUP "/proc/self/cgroup="
#define MOUNTS "/proc/self/mountinfo="
#define HOSTNAME_MOUNT "9 8 0:1 /docker/containers/" ID "/hostname /etc/hostname rw - ext4 x rw\n"

static void pods_and_containers(void **state)
{
    static const struct example examples[] = {
        {"|", "", {CGROUP "0::/user.slice", MOUNTS "1 2 0:1 / /containers/" ID "/shm rw"}},
        {"|" ID, "", {CGROUP "3:cpu:/docker/" OTHER_ID "/docker/" ID "\n0::/"}},
        {"|" ID, "", {CGROUP "0::/", MOUNTS "1 2 0:1 / / rw /" OTHER_ID "\n" HOSTNAME_MOUNT}},
        {"|" YARN_CONTAINER, "", {"CONTAINER_ID=" YARN_CONTAINER, CGROUP "0::/docker/" ID}},
        {"box|" ID, "", {CGROUP "0::/kubepods.slice/cri-containerd-" ID ".scope"}},
        {"web-1|", "", {"KUBERNETES_SERVICE_HOST=k", "POD_NAME=web-1", MOUNTS HOSTNAME_MOUNT}},
        {"job-exec-4|", "", {"SPARK_EXECUTOR_POD_NAME=job-exec-4"}},
    };
    for (size_t i = 0; i < JP_COUNT(examples); i++) {
        enter(&examples[i]);
        struct cluster found;
        cluster_detect(&facts, &found);
        char text[1024];
        snprintf(text, sizeof text, "%s|%s", found.pod, found.container_id);
        assert_string_equal(text, examples[i].expected);
    }
}

static void check_public_part(size_t (*public_size)(const char *), const char *text,
                              const char *expected)
{
    char part[SPARK_TEXT_MAX + 1];
    snprintf(part, sizeof part, "%.*s", (int)public_size(text), text);
    assert_string_equal(part, expected);
}

static void descriptions_that_people_write_are_sent(void **state)
{
    static const char *const texts[] = {
        "select the best customers",
        "Select the best customers from Europe",
        "Select top 10 customers",
        "Select and rank customers",
        "Update daily totals 2027-01-02",
        "Update totals (day=2027-01-02)",
        "Delete old partitions",
        "Insert into warehouse",
        "Merge orders with returns",
        "Create table for reports",
        "Create the report for 2027",
        "Load data for 2027-01-02",
        "Optimize the customer's table",
        "From raw to clean, day 2",
        "With late events",
        "Table scan of orders",
        "Map users (EU)",
        "step 2: select the best customers",
        "--- step 1 ---",
        "Train, then select model v2",
        "Read orders and update totals for 2027-01-02 12:00",
        "Load 'orders' from s3://bucket/day=2/*.csv",
        "Job group for statement 12",
        "Gr\u00f6\u00dfe\u00a0der Tabelle",
        "collect at /srv/select/from.py:12",
        "broadcast exchange (runId 6f1c2a9e-0000-4000-8000-000000000000)",
        "orders\nid = 1\nrunId = 2\nbatch = 3",
        "collect at /srv/job.py:12",
        "sql at Select.scala:3",
        "",
    };
    for (size_t i = 0; i < JP_COUNT(texts); i++)
        check_public_part(spark_text_public_size, texts[i], texts[i]);
}

static void statements_are_not_sent(void **state)
{
    static const char *const texts[] = {
        "select name from users",
        "SELECT 4111",
        "select 4111 card",
        "select'x'",
        "select distinct a b from t",
        "select a div 7 b",
        "select case when a then 1 end",
        "select interval 3 day",
        "select date '2027-01-02' d",
        "select a b\nfrom t",
        "\n\t ((select * from t))",
        "-- monthly\nselect 1",
        "/* x */ select 1",
        "with a as (select 1) select * from a",
        "from t select a",
        "from t for version as of 7 select a",
        "from t |> where a = 1",
        "from range(4111)",
        "table t",
        "table t limit 3",
        "values (1, 'x')",
        "values 4111",
        "map a using 'cat' from t",
        "insert into t values (1)",
        "insert /*+ x */ overwrite t select 1",
        "insert overwrite directory '/x' using csv select 1",
        "update t set a = 1",
        "delete from t where a",
        "merge into t using u on a when matched then delete",
        "create table t as select a from u",
        "create or replace temp view v as select 1",
        "alter table t recover partitions",
        "analyze table t compute statistics",
        "cache lazy table t",
        "cache table t",
        "msck repair table t",
        "load data local inpath '/x' into table t",
        "execute immediate q using 7",
        "set var v = (select 1)",
        "declare v int default 7",
        "begin select 1; end",
        "call system.rewrite_data_files('t')",
        "optimize t where day = 3",
        "vacuum '/x'",
        "explain select 1",
        "Delta: delete from t where a = 1: Compute snapshot",
        "SELECT\u00a0a FROM t WHERE card = 4111",
        "\u3000table\u2009t limit 3",
        "call refund(4111)",
        "show partitions t partition (card = 4111)",
        "insert into t partition (card = '4111', ...",
        "cache select * from t where card = 4111",
        "Running SELECT a FROM t WHERE card = 4111",
        "user=ann query=update t set card = 4111",
        "[ann] values (4111)",
        "query:select 4111",
        "%sql\nselect 4111",
        "df = spark.sql(f\"\"\"select '4111' as card, ...",
        "a: b: c: d: e: f: select 4111",
    };
    for (size_t i = 0; i < JP_COUNT(texts); i++) {
        if (spark_text_public_size(texts[i]))
            fail_msg("%s", texts[i]);
    }
    char cut[257];
    snprintf(cut, sizeof cut, "insert into t partition (a = '%0*d", 226, 7);
    assert_int_equal(spark_text_public_size(cut), 0);
}

static void plans_paths_and_tables_are_cut_off(void **state)
{
    check_public_part(spark_text_public_size, "Spark Connect - session_id: \"1\"", "Spark Connect");
    check_public_part(spark_text_public_size,
                      "Listing leaf files and directories for 2 paths:<br/>s3://a, ...",
                      "Listing leaf files and directories");
    check_public_part(spark_text_public_size, "Delta: Job group for statement 12:\nkey = '4111'",
                      "Delta: Job group for statement 12");
    static const char *const operators[][2] = {
        {"Scan parquet db.t", "Scan parquet"},
        {"Scan JDBCRelation((select 7) t) [numPartitions=1]", "Scan JDBCRelation"},
        {"Scan csv_exports", "Scan"},
        {"Scan json.t", "Scan"},
        {"Scan In-memory table t", "Scan"},
        {"BatchScan db.t", "BatchScan"},
        {"Execute InsertIntoHiveTable", "Execute InsertIntoHiveTable"},
        {"WholeStageCodegen (2)", "WholeStageCodegen"},
        {"reduceByKey", "reduceByKey"},
        {"reduceByKey\n@ 12:00:00", "reduceByKey"}, /* A DStream's. */
        {"s3://bucket/x", ""},
        {"/x", ""},
        {"", ""},
    };
    for (size_t i = 0; i < JP_COUNT(operators); i++)
        check_public_part(spark_operator_public_size, operators[i][0], operators[i][1]);
}

static void a_long_description_is_cut_between_characters(void **state)
{
    char text[SPARK_TEXT_MAX + 8];
    snprintf(text, sizeof text, "%0*d\xed\xa0\xbd\xed\xba\x80", SPARK_TEXT_MAX - 3, 0);
    assert_int_equal(spark_text_public_size(text), SPARK_TEXT_MAX - 3);
}

static void generated_source_gives_its_operators(void **state)
{
    static const char *const examples[][2] = {
        {"private void sort_addToSorter_0() throws E { while (inputadapter_input_0.hasNext()) {"
         "  boolean filter_value_0; sort_sorter_0.insertRow(); } }"
         "protected void processNext() { if (sort_needToSort_0) sort_addToSorter_0();"
         "  int project_value_0; }",
         "Filter, Sort, Project"},
        {"protected void processNext() { hashAgg_initAgg_0 = sort_beforeAgg_0;"
         "  nested.hashAgg_doAggregateWithKeys_0(); }"
         "private class N { private void hashAgg_doAggregateWithKeys_0() { hashAgg_map_0 = null;"
         "  range_value_0++; hashAgg_mutableStateArray_0[0].write(); bhj_key_0 = 1;"
         "  hashAgg_map_0.put(); } }",
         "Range, BroadcastHashJoin, HashAggregate"},
        {"protected void processNext() { /* smj_a_0 */ f(\"\\\" shj_a_0 }\", '}'); // bhj_a_0\n"
         "  udf.filter_by_2(); expand_all(); secret_a_0 = generate_a_0; processNext(); }"
         "private void unused_a_0() { sample_a_0 = 1; }",
         "Generate"},
        {"protected void processNext() { range_value_0 = \"", ""},
        {"public Object apply(Object row) { project_value_0 = 1; }", ""},
        {"", ""},
    };
    for (size_t i = 0; i < JP_COUNT(examples); i++) {
        char found[GENERATED_OPERATORS_SIZE];
        generated_code_operators(examples[i][0], found);
        assert_string_equal(found, examples[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spark_executors),
        cmocka_unit_test(spark_drivers),
        cmocka_unit_test(what_is_no_driver),
        cmocka_unit_test(descriptions_that_people_write_are_sent),
        cmocka_unit_test(statements_are_not_sent),
        cmocka_unit_test(plans_paths_and_tables_are_cut_off),
        cmocka_unit_test(a_long_description_is_cut_between_characters),
        cmocka_unit_test(generated_source_gives_its_operators),
        cmocka_unit_test(flink_processes),
        cmocka_unit_test(pods_and_containers),
    };
    integrations_register();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
