"""The hooks in Spark's executor, on stand-in classes: limits, attaching, and unknown versions."""

import os
import resource
from collections import Counter

import pytest

from support import harness
from support.collector import jvmpulse, recorded_profile
from support.jvm import read_records
from support.waiting import wait_until

MAIN = "org.apache.spark.executor.CoarseGrainedExecutorBackend"
ONE_WINDOW = "file=out.jsonl,interval=1h,method_window=1h"
BRIEF_WINDOWS = "file=out.jsonl,interval=200ms"
MAX_STAGES = 4096
MIB = 1 << 20


class Executor:
    def __init__(self, java, options, *orders, edit=None):
        """`edit` is a name and a script for sed, which makes another version of the classes."""
        name, sources = "executor", harness.SOURCES / "executor"
        if edit:
            name = f"executor-{edit[0]}"
            sources = harness.edited_copy(f"{name}-sources", sources, edit[1])
        flags = ["-cp", harness.compile_java(name, sources, 8), "-Xmx256m", "-Xcheck:jni"]
        flags += ["-XX:+EnableDynamicAgentLoading"] if java.jdk.version >= 21 else []
        self.jvm = java.start(MAIN, options=options, jvm_flags=flags)
        self.file = self.jvm.cwd / "out.jsonl"
        self.obey("start", *orders)

    def obey(self, *orders):
        for order in orders:
            self.jvm.order(order)

    def obey_without_descriptors(self, order):
        limits = resource.prlimit(self.jvm.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.jvm.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        self.obey(order)
        resource.prlimit(self.jvm.pid, resource.RLIMIT_NOFILE, limits)

    def end(self):
        result = self.jvm.wait()
        assert result.stderr == "" and "WARNING" not in result.stdout
        return self

    def records(self, record_type, **fields):
        found = read_records(self.file, record_type) if self.file.exists() else []
        return [record for record in found if fields.items() <= record.items()]

    def written(self, record_type, test):
        """Waits for a record that passes the test."""

        def found():
            try:
                return [record for record in self.records(record_type) if test(record)]
            except ValueError:  # A line is half written.
                return None

        return wait_until(found, f"a {record_type} record")[-1]

    def status(self):
        return self.records("AgentStatus")[-1]

    def profile(self, by, kind="cpu"):
        return recorded_profile(self.file, "--kind", kind, "--by", by)

    def succeeded(self):
        counts = Counter()
        for record in self.records("SparkTasks"):
            counts[record["stage"]] += record["succeeded"]
        return +counts


@pytest.fixture(scope="module")
def plain(java):
    orders = ["tasks 1 12345 999 0 9995 12251 999", "help 2", "python 3", f"python 4 {os.getpid()}"]
    executor = Executor(java, ONE_WINDOW, *orders, "start", "tasks 1 5")
    executor.jvm.send_line("last 9")
    return executor.end()


def test_run_times_are_rounded_and_each_executor_counts_its_own_stages(plain):
    first, second = plain.records("SparkTasks", stage=1, query=101)
    assert first["runMillis"] == [[0, 1], [999, 2], [10_000, 1], [12_300, 2]]
    assert (first["longest"]["index"], first["longest"]["runMillis"]) == (0, 12345)
    assert (first["succeeded"], first["totalRunMillis"]) == (6, 36589)
    assert second["runMillis"] == [[5, 1]]
    assert "SELECT" not in plain.file.read_text()


def test_a_task_counts_though_the_jvm_exits_as_its_result_is_sent(plain):
    (last,) = plain.records("SparkTasks", stage=9)
    assert last["succeeded"] == 1 and "running" not in last


@pytest.mark.parametrize(("key", "value"), [("stage", 2), ("task", 5), ("query", 102)])
def test_a_helping_thread_has_a_tasks_labels_only_meanwhile(plain, key, value):
    cpu = plain.profile(key)
    assert set(cpu.through(f"{MAIN}.forTask").roots()) == {f"[{key}={value}]"}
    assert set(cpu.through(f"{MAIN}.forNobody").roots()) == {f"[{key}=]"}


def test_a_worker_that_has_exited_is_charged_and_a_stranger_is_not(plain):
    python = plain.profile("query", "python").roots()
    assert set(python) == {"[query=103]"} and python["[query=103]"] > 20e6
    assert plain.status()["dropped"] == {"pythonWorkers": 1}


@pytest.mark.one_jdk
def test_a_lack_of_file_descriptors_charges_no_task_with_a_workers_past(java):
    executor = Executor(java, ONE_WINDOW, "worker", "reuse 1 200000")
    executor.obey_without_descriptors("reuse 2 200000")
    executor.obey("reuse 3 1", "worker")
    executor.obey_without_descriptors("reuse 4 200000")  # This worker cannot be followed yet.
    executor.obey("reuse 5 1")
    python = executor.end().profile("stage", "python").roots()
    idle = python["[stage=3]"] + python["[stage=4]"] + python["[stage=5]"]
    assert min(python["[stage=1]"], python["[stage=2]"]) > 4 * idle
    assert executor.status()["dropped"]["pythonWorkers"] == 1


def test_tasks_beyond_a_windows_stages_are_counted_as_dropped(java):
    executor = Executor(java, ONE_WINDOW, "stages 0 1 30000", "stages 1 4200 2").end()
    assert executor.succeeded() == {0: 30_000} | dict.fromkeys(range(1, MAX_STAGES), 2)
    assert executor.status()["dropped"]["sparkTasks"] == 2 * (4201 - MAX_STAGES)
    (whole,) = executor.records("SparkExecutor")
    assert whole["peakTasks"] <= 2
    assert whole["upMillis"] - whole["idleMillis"] <= whole["taskMillis"] + 2
    assert whole["taskMillis"] <= 2 * (whole["upMillis"] - whole["idleMillis"] + 2)


# Settings, and the MiB of heap, overhead, off-heap, Python and container that they ask for.
SIZES = [
    ("", [256, 384, 0, 0, 640]),
    ("executor.memory=10G memory.offHeap.size=1g", [10240, 1024, 0, 0, 11264]),
    ("executor.memory=5001 executor.memoryOverheadFactor=0.25", [5001, 1250, 0, 0, 6251]),
    (
        "executor.memory=5g master=k8s://x kubernetes.memoryOverheadFactor=0.4",
        [5120, 2048, 0, 0, 7168],
    ),
    ("executor.memory=5g master=yarn kubernetes.memoryOverheadFactor=0.4", [5120, 512, 0, 0, 5632]),
    ("executor.memory=1g executor.minMemoryOverhead=500", [1024, 500, 0, 0, 1524]),
    (
        "executor.memoryOverhead=1gb executor.pyspark.memory=512 "
        "memory.offHeap.enabled=TRUE memory.offHeap.size=2097152",
        [256, 1024, 2, 512, 1794],
    ),
    ("executor.memory=2g executor.pyspark.memory=1g master=yarn", [2048, 384, 0, 0, 2432]),
    ("executor.pyspark.memory=1g master=yarn yarn.isPython=true", [256, 384, 0, 1024, 1664]),
    (
        "executor.memory=1g executor.pyspark.memory=1g master=k8s://x",
        [1024, 384, 0, 0, 1408],
    ),
    (
        "executor.pyspark.memory=2g master=k8s://x kubernetes.resource.type=python",
        [256, 384, 0, 2048, 2688],
    ),
    ("executor.memoryOverhead=much", [256, None, 0, 0, None]),
    ("executor.memory=99999p", [None, None, 0, 0, None]),
    ("executor.memory=8g profile=own", [256, None, None, None, None]),
]


@pytest.mark.one_jdk
def test_the_size_is_what_a_cluster_manager_is_asked_for(java):
    executor = Executor(java, BRIEF_WINDOWS)
    fields = [f"{part}Bytes" for part in ("heap", "overhead", "offHeap", "python", "container")]
    for settings, expected in SIZES:
        executor.obey(f"start {settings}")
        size = [None if mib is None else mib * MIB for mib in expected]
        executor.written("SparkExecutor", lambda r, size=size: [*map(r.get, fields)] == size)
    executor.obey("start task.cpus=2 dynamicAllocation.enabled=true")
    idle = executor.written("SparkExecutor", lambda record: record["dynamicAllocation"])
    assert (idle["cores"], idle["taskCpus"], idle["local"]) == (2, 2, 0)
    assert (idle["taskMillis"], idle["peakTasks"]) == (0, 0)
    assert 0 < idle["idleMillis"] == idle["upMillis"] <= idle["endMillis"] - idle["startMillis"]


def test_an_attach_finds_the_tasks_that_are_under_way(java):
    executor = Executor(java, None, "tasks 1 5", "hold 2 7")
    jvmpulse("attach", executor.jvm.pid, BRIEF_WINDOWS)
    executor.obey("heartbeat")
    found = executor.written("SparkTasks", lambda record: "running" in record)
    assert (found["stage"], found["running"]["count"], found["running"]["index"]) == (2, 1, 7)
    executor.obey("release", "python 6", "hold 3 0")

    jvmpulse("attach", executor.jvm.pid, "--stop")
    executor.obey("release", "hold 4 0")
    jvmpulse("attach", executor.jvm.pid, BRIEF_WINDOWS)
    executor.obey("release", "tasks 5 5")  # No heartbeat comes before that task's end.
    executor.end()
    assert executor.succeeded() == {2: 1, 4: 1, 5: 1, 6: 1}
    assert set(executor.profile("stage", "python").roots()) == {"[stage=6]"}
    assert executor.status()["dropped"] == {}
    assert executor.records("SparkTasks", stage=4, succeeded=1)[0]["runMillis"] == [[777, 1]]
    assert executor.profile("query").through(f"{MAIN}.afterRelease").roots()["[query=102]"] > 50e6
    assert executor.records("SparkExecutor")[-1]["cores"] == 2
    since = executor.records("SparkTasks", stage=4)[0]["startMillis"]
    assert all(record["startMillis"] < since for record in executor.records("SparkTasks", stage=3))


WORK = ["tasks 1 5", "hold 2 0", "release", "python 3"]


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("old", "new", "missing"),
    [
        ("_diskBytesSpilled", "_spilled", "has no suitable field _diskBytesSpilled"),
        ("statusUpdate", "report", "has no suitable method statusUpdate"),
    ],
)
def test_an_unknown_executor_keeps_the_labels_of_names_and_its_python(java, old, new, missing):
    executor = Executor(java, ONE_WINDOW, *WORK, edit=(new, f"s/{old}/{new}/")).end()
    assert missing in executor.status()["off"]["integration.spark_tasks"]
    assert executor.records("SparkTasks") == executor.records("SparkExecutor") == []
    assert set(executor.profile("stage").through(f"{MAIN}.afterRelease").roots()) == {"[stage=2]"}
    assert set(executor.profile("stage", "python").roots()) == {"[stage=3]"}


@pytest.mark.one_jdk
def test_an_unknown_python_factory_leaves_the_tasks_counted(java):
    executor = Executor(java, ONE_WINDOW, *WORK, edit=("factory", "s/create()/make()/")).end()
    off = executor.status()["off"]
    assert "has no suitable method create" in off["integration.spark_python"]
    assert "integration.spark_tasks" not in off
    assert executor.succeeded() == {1: 1, 2: 1, 3: 1}
    assert executor.records("Profile", kind="python") == []


@pytest.mark.one_jdk
@pytest.mark.parametrize(("option", "hooked"), [("spark", []), ("cpu", ["spark_tasks"])])
def test_options_turn_the_hooks_off(java, option, hooked):
    executor = Executor(java, f"{ONE_WINDOW},{option}=off", *WORK).end()
    assert executor.status()["integrations"] == hooked
    assert len(executor.succeeded()) == 3 * len(hooked)
    assert executor.records("Profile", kind="python") == []
