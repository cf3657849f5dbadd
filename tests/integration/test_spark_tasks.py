"""The executor's records, labels and Python CPU time on a real Spark, against its REST API.

To try another version of Spark, set JP_SPARK_HOME, and JP_SPARK_PYTHON if it needs another Python.
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

from support import harness
from support.collector import recorded_profile
from support.jvm import Jvm, agent_flag, read_records
from support.paths import CACHE

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]

SPARK = Path(os.environ.get("JP_SPARK_HOME", CACHE / "spark"))
PYTHON = os.environ.get("JP_SPARK_PYTHON", sys.executable)
SETTINGS = {
    "driver.host": "127.0.0.1",
    "driver.bindAddress": "127.0.0.1",
    "ui.port": 0,
    "ui.liveUpdate.period": 0,
    "local.dir": "local",
    "python.task.killTimeout": "100ms",
    "sql.shuffle.partitions": 2,
    "shuffle.spill.numElementsForceSpillThreshold": 10_000,
    "executor.pyspark.memory": "2g",
    # Of a task whose fetch fails, the REST API would keep a heartbeat's metrics.
    "executor.heartbeatInterval": "900s",
    "network.timeout": "1800s",
}
# Each field of SparkTasks, and the REST API's name for it.
SUMS = {
    "succeeded": "numCompleteTasks",
    "failed": "numFailedTasks",
    "killed": "numKilledTasks",
    "totalRunMillis": "executorRunTime",
    "cpuNanos": "executorCpuTime",
    "gcMillis": "jvmGcTime",
    "inputBytes": "inputBytes",
    "outputBytes": "outputBytes",
    "shuffleReadBytes": "shuffleReadBytes",
    "shuffleWriteBytes": "shuffleWriteBytes",
    "spillBytes": "diskBytesSpilled",
    "memorySpillBytes": "memoryBytesSpilled",
}
MIB = 1 << 20


class Application:
    def __init__(self, recording, account):
        self.recording, self.account = recording, account
        self.attempts = [stage for stage in account["stages"] if stage["tasks"]]

    def records(self, record_type, **fields):
        fields["appId"] = self.account["appId"]
        found = read_records(self.recording, record_type)
        return [record for record in found if fields.items() <= record.items()]

    def stage(self, case):
        (stage,) = {s["stageId"] for s in self.attempts if s["description"] == case}
        return stage

    def tasks(self, stage):
        return [t for s in self.attempts if s["stageId"] == stage for t in s["tasks"].values()]

    def profile(self, kind, by, **where):
        where["appId"] = self.account["appId"]
        flags = [f"--where={key}={value}" for key, value in where.items()]
        return recorded_profile(self.recording, "--kind", kind, "--by", by, *flags)

    def queries(self):
        """The SQL execution of each stage that has one."""
        stages = {job["jobId"]: job["stageIds"] for job in self.account["jobs"]}
        return {
            stage: query["id"]
            for query in self.account["sql"]
            for job in query["successJobIds"]
            for stage in stages[job]
        }

    def python_cpu(self, stage):
        """By task. A worker's clock runs on from its former task, or from its start."""
        last, used = Counter(), Counter()
        for its_stage, task, pid, clock in self.account["clocks"]:
            if its_stage == stage:
                used[f"[task={task}]"] += (clock - last[pid]) * 1e9
            last[pid] = clock
        return used


@pytest.fixture(scope="module")
def applications(jdk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    flags = f"{agent_flag('file=out.jsonl,interval=1s')} -XX:TieredStopAtLevel=1"
    command = [SPARK / "bin/spark-submit", "--driver-memory=640m", f"--driver-java-options={flags}"]
    command += [f"--conf=spark.{key}={value}" for key, value in SETTINGS.items()]
    environment = {"JAVA_HOME": str(jdk.home), "SPARK_HOME": str(SPARK)}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": PYTHON}
    with Jvm([*command, harness.SOURCES / "python/spark_tasks.py"], folder, environment) as spark:
        spark.wait(timeout=900)
    accounts = json.loads((folder / "account.json").read_text())
    return {name: Application(folder / "out.jsonl", account) for name, account in accounts.items()}


@pytest.fixture(scope="module")
def reused(applications):
    return applications["reused"]


def test_the_sums_of_each_stage_are_the_rest_apis(applications):
    everything = Counter()
    for application in applications.values():
        ours, theirs = Counter(), Counter()
        for field, name in SUMS.items():
            for record in application.records("SparkTasks"):
                ours[record["stage"], field] += record[field]
            for attempt in application.attempts:
                theirs[attempt["stageId"], field] += attempt[name]
                everything[field] += attempt[name]
        assert ours == theirs
    assert all(everything[field] for field in SUMS.keys() - {"gcMillis"})


def test_run_times_and_the_longest_task_are_the_rest_apis(reused):
    for stage in {attempt["stageId"] for attempt in reused.attempts}:
        records = reused.records("SparkTasks", stage=stage)
        tasks = {
            (task["index"], task["attempt"], metrics["executorRunTime"]): metrics
            for task in reused.tasks(stage)
            if task["status"] == "SUCCESS" and (metrics := task["taskMetrics"])
        }
        ours = [ms for record in records for ms, n in record["runMillis"] for _ in range(n)]
        theirs = [
            task["taskMetrics"]["executorRunTime"]
            for task in reused.tasks(stage)
            if task["status"] == "SUCCESS"
        ]
        assert sorted(ours) == approx(sorted(theirs), rel=0.005)
        longest = [record["longest"] for record in records if record["succeeded"]]
        assert max((task["runMillis"] for task in longest), default=0) == max(theirs, default=0)
        for task in longest:
            metrics = tasks[task["index"], task["attempt"], task["runMillis"]]
            assert task["spillBytes"] == metrics["diskBytesSpilled"]
            assert task["shuffleReadRecords"] == metrics["shuffleReadMetrics"]["recordsRead"]
        peaks = [metrics["peakExecutionMemory"] for metrics in tasks.values()]
        assert max(record["peakExecutionBytes"] for record in records) == max(peaks, default=0)


def test_a_failure_is_named_by_its_class_alone(reused):
    failures = {r["failure"] for r in reused.records("SparkTasks") if "failure" in r}
    assert failures == {
        "org.apache.spark.api.python.PythonException",
        "org.apache.spark.shuffle.FetchFailedException",
    }
    assert "a private value" not in reused.recording.read_text()


def test_records_and_samples_have_their_stages_query(reused):
    queries = reused.queries()
    assert len(set(queries.values())) >= 4
    for record in reused.records("SparkTasks"):
        assert record.get("query") == queries.get(record["stage"])
    seen = set()
    for record in reused.records("Profile"):
        for labels in record["labelSets"]:
            query = queries.get(int(labels.get("stage", -1)))
            assert labels.get("query") == (None if query is None else str(query))
            seen |= {record["kind"]} if "query" in labels else set()
    assert seen >= {"cpu", "wall", "alloc", "python"}


def test_the_plan_below_a_udf_belongs_to_its_task(reused):
    hashing = reused.profile("cpu", "stage").through("DigestUtils.sha512")
    assert hashing.roots().keys() == {f"[stage={reused.stage('below_udf')}]"}


@pytest.mark.parametrize(
    ("name", "case"),
    [
        *(("reused", case) for case in ("skewed", "delegated", "chained", "killed")),
        *((name, "brief") for name in ("forked", "launched")),
    ],
)
def test_python_cpu_is_what_the_workers_measure(applications, name, case):
    application = applications[name]
    stage = application.stage(case)
    python = application.profile("python", "task", stage=stage)
    assert python.roots() == approx(application.python_cpu(stage), rel=0.15)
    assert set(python.leaves()) == {"[python_worker]"}


def test_a_sleeping_worker_and_a_stage_without_one_cost_no_python_cpu(reused):
    stages = reused.profile("python", "stage").roots()
    assert stages[f"[stage={reused.stage('asleep')}]"] < 0.2e9
    assert set(stages) == {f"[stage={stage}]" for stage, *_ in reused.account["clocks"]}


def test_a_long_task_shows_in_each_window(reused):
    stage = reused.stage("skewed")
    running = [r["running"] for r in reused.records("SparkTasks", stage=stage) if "running" in r]
    assert any(task["index"] == 1 and task["runMillis"] > 1000 for task in running)
    windows = [
        record
        for record in reused.records("Profile", kind="python")
        if any((s["stage"], s["task"]) == (str(stage), "1") for s in record["labelSets"])
    ]
    assert len(windows) > 1


def test_the_workers_memory_is_among_the_children(reused):
    children = [r["children"] for r in reused.records("CpuAndMemory") if "children" in r]
    groups = [g for c in children for g in c["processes"] if g["name"].startswith("python")]
    assert max(group["count"] for group in groups) >= 3  # The daemon and two workers.
    assert max(group["rssBytes"] for group in groups) > 20 * MIB


def test_each_executor_tells_its_size_and_its_busy_time(applications):
    size = {"taskCpus": 1, "heapBytes": 640 * MIB, "overheadBytes": 384 * MIB, "offHeapBytes": 0}
    size |= {"pythonBytes": 2048 * MIB, "containerBytes": 3072 * MIB}
    size |= {"dynamicAllocation": 0, "local": 1}
    for name, cores in {"reused": 2, "forked": 2, "launched": 1}.items():
        application = applications[name]
        busy = [record for record in application.records("SparkExecutor") if record["peakTasks"]]
        assert all((size | {"cores": cores}).items() <= record.items() for record in busy)
        assert max(record["peakTasks"] for record in busy) == cores
        tasks = [task for stage in application.attempts for task in stage["tasks"].values()]
        least = sum(stage["executorRunTime"] for stage in application.attempts)
        most = sum(task["duration"] for task in tasks)
        assert 0.9 * least < sum(record["taskMillis"] for record in busy) < 1.02 * most


def test_nothing_is_off_or_lost(reused):
    status = read_records(reused.recording, "AgentStatus")[-1]
    assert {"spark_tasks", "spark_python"} <= set(status["integrations"])
    assert not [key for key in status["off"] if key.startswith("integration")]
    assert not [key for key in status["dropped"] if key.startswith(("spark", "python", "advice"))]
