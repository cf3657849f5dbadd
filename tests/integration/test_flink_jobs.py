"""The label `job` and the record FlinkTask, from stand-ins. test_flink.py has real tasks."""

import re
import time
from pathlib import Path

import pytest

from support import harness
from support.collector import jvmpulse
from support.waiting import wait_until

STANDINS = harness.SOURCES / "standins/org/apache/flink"
MAIN = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
OPTIONS = "interval=200ms,cpu=1ms"
# A helper bears its creator's kernel name while it starts. That has 15 bytes, so with longer names
# a sample of that moment is not taken for a task's.
MAP = "mapping-step (1/2)#0"


class TaskManager:
    """Runs the stand-ins, after a script for sed that makes another version of them."""

    def __init__(self, java, collector, options, version="known", edit="", env=None):
        sources = harness.edited_copy(f"flink-{version}-sources", STANDINS, edit)
        flags = ["-cp", str(harness.compile_java(f"flink-{version}", sources, 8)), "-Xcheck:jni"]
        if java.jdk.version >= 21:
            flags.append("-XX:+EnableDynamicAgentLoading")
        self._collector = collector
        self._count = 0
        options = options and f"collector={collector.url},{options}"
        self.jvm = java.start(MAIN, options=options, jvm_flags=flags, env=env)

    def start(self, number, job, task, *helpers, loader=None):
        self.jvm.send_line("\t".join([str(number), job, loader or str(number), task, *helpers]))
        self._count += 1
        self.jvm.wait_for_output(f"started={self._count}")

    def labels(self, *keys, after=0):
        """The values of those labels, for each label set of a Flink thread in any profile."""
        return {
            tuple(labels.get(key) for key in keys)
            for record in self._collector.records("Profile")
            for labels in record["labelSets"]
            if record["startMillis"] > after
            and re.match("Flink task|Source|Legacy|Output|Async|shared", labels["thread"])
        }

    def vertices(self):
        records = self._collector.records("FlinkTask")
        fields = ("job", "jobId", "operator", "reads", "writes")
        return {record["vertexId"]: [record[key] for key in fields] for record in records}

    def finish(self):
        """Gives the last AgentStatus."""
        result = self.jvm.wait()
        assert result.stdout.split() == [f"started={n + 1}" for n in range(self._count)]
        return max(self._collector.records("AgentStatus"), key=lambda status: status["seq"])


def flink_id(number):
    return f"{number:08x}00000000ffffffffffffffff"


def flink_off(status):
    return {key: text for key, text in status["off"].items() if key.startswith("flink")}


def start_namesakes(cluster):
    """Starts four jobs with the same operator. Gives each thread's `thread` and `job`."""
    fetcher, flusher = f"Source Data Fetcher for {MAP}", f"OutputFlusher for {MAP}"
    cluster.start(1, "red", MAP, fetcher, "AsyncOperations-thread-1", "shared pool")
    cluster.start(2, "blue", MAP, flusher)
    # These two share a loader, as the jobs of one application do. Only names tell them apart.
    cluster.start(3, "green", MAP, loader="system")
    cluster.start(3, "green", "sum (1/1)#0", loader="system")
    cluster.start(4, "grey", MAP, f"Legacy Source Thread - {MAP}", loader="system")
    cluster.start(
        4, "grey", "minimum-step (1/1)#0", "OutputFlusher for minimum-step (1/1)#0", loader="system"
    )
    return {
        *(("Flink task", job) for job in ("red", "blue", "green", "grey")),
        ("Source Data Fetcher", "red"),
        ("AsyncOperations-thread", "red"),
        ("shared pool", None),
        ("OutputFlusher", "blue"),
        ("Legacy Source Thread", None),
        ("OutputFlusher", "grey"),
    }


def test_every_sample_has_its_job_without_the_wall_profile(java, fresh_collector):
    cluster = TaskManager(java, fresh_collector, f"{OPTIONS},wall=off")
    expected = start_namesakes(cluster)
    wait_until(lambda: cluster.labels("thread", "job") >= expected, "a sample of each thread")
    status = cluster.finish()
    assert cluster.labels("thread", "job") == expected
    assert (flink_off(status), status["warnings"]) == ({}, [])
    vertices = cluster.vertices()
    assert len(vertices) == 6
    assert vertices[flink_id(4)] == ["green", flink_id(3), "sum", [flink_id(3)], [flink_id(4)]]


@pytest.mark.one_jdk
def test_a_running_task_is_recorded_once_in_each_minute(java, fresh_collector, tmp_path):
    library = harness.compile_library(
        "step_clock", [Path(__file__).parent / "support/step_clock.c"]
    )
    env = {"LD_PRELOAD": str(library), "STEP_CLOCK": str(tmp_path / "offset")}

    def step_to(seconds):
        (tmp_path / "next").symlink_to(str(seconds))
        (tmp_path / "next").rename(tmp_path / "offset")

    def minutes(record_type):
        return [record["startMillis"] // 60_000 for record in fresh_collector.records(record_type)]

    step_to(-600)
    cluster = TaskManager(java, fresh_collector, OPTIONS, env=env)
    cluster.start(1, "red", MAP)
    first = wait_until(lambda: minutes("FlinkTask"), "the first record")[0]
    step_to(-300 - int(time.time()) % 60)  # The last window must not be the first of a minute.
    wait_until(lambda: sum(m > first + 3 for m in minutes("AgentStatus")) > 3, "later windows")
    cluster.finish()
    assert sorted(minutes("FlinkTask")) == sorted({m for m in minutes("AgentStatus") if m >= first})


def test_an_attach_finds_the_jobs_that_run(java, fresh_collector):
    cluster = TaskManager(java, fresh_collector, None)
    expected = start_namesakes(cluster)
    jvmpulse("attach", cluster.jvm.pid, f"collector={fresh_collector.url},{OPTIONS}")
    first = wait_until(lambda: fresh_collector.records("FlinkTask"), "the graph")[0]["startMillis"]
    wait_until(lambda: cluster.labels("thread", "job", after=first) >= expected, "each thread")
    cluster.start(5, "late", MAP)
    wait_until(lambda: ("late",) in cluster.labels("job"), "a task that starts later")
    cluster.finish()
    assert cluster.labels("thread", "job", after=first) == {*expected, ("Flink task", "late")}
    assert len(cluster.vertices()) == 7


@pytest.mark.one_jdk
def test_a_jobs_name_fits_and_holds_no_sql(java, fresh_collector):
    names = {
        "SELECT `a`\\nFROM `t`\\nWHERE `card` = 'hunter2'": "SELECT [00000001]",
        " ( select*from t where pin = 7654321)": "SELECT [00000002]",
        "-- report\\nINSERT INTO t VALUES ('hunter2')": "SQL [00000003]",
        "With t As (Values 'hunter2') Select * From t": "WITH [00000004]",
        "": "job [00000005]",
        **{
            name: name for name in ("Select offers", "Selection 2", "insert-into_c.db.t1", "é😀<b>")
        },
    }
    cluster = TaskManager(java, fresh_collector, f"{OPTIONS},wall=20ms")
    for number, name in enumerate(names, 1):
        cluster.start(number, name, MAP)
    # These differ only where they are cut, and have the longest operator beside them.
    for number, middle in enumerate("ab", 20):
        cluster.start(number, "😀" * 40 + middle + "é" * 90, f"{'x' * 400} (32768/32768)#0")
    count = len(names) + 2

    def waiting_jobs():
        return {job for job, wait in cluster.labels("job", "wait") if wait}

    wait_until(lambda: len(waiting_jobs()) == count, "each job")
    status = cluster.finish()
    long_names = waiting_jobs() - set(names.values())
    assert len(long_names) == 2
    assert all(re.fullmatch(r"😀+\.\.\.[0-9a-f]{8}\.\.\.é+", name) for name in long_names)
    assert "labels" not in status["dropped"]
    in_records = {(job, operator) for job, _, operator, *_ in cluster.vertices().values()}
    assert in_records == cluster.labels("job", "operator")
    assert not re.search("hunter2|pin = ", str(fresh_collector.records()))


# What is renamed, what the status then says, and the `job`, `operator` and `wait` that remain.
UNKNOWN_VERSIONS = {
    "name": ("s/jobName/title/", {"flink.job": "job's name"}, (None, "mapping-step", "other")),
    "class": (r"s/\bTask\b/Work/", {"flink.job": "known class"}, (None, "mapping-step", "other")),
    "gates": (
        "s/consumedResultId/source/; s/softBack/mildBack/",
        {"flink.graph": "inputs and outputs", "flink.waits": "timers"},
        ("red", "mapping-step", None),
    ),
}


@pytest.mark.one_jdk
@pytest.mark.parametrize("version", UNKNOWN_VERSIONS)
def test_an_unknown_version_runs_on_and_the_status_says_what_is_missing(
    java, fresh_collector, version
):
    edit, reasons, labels = UNKNOWN_VERSIONS[version]
    cluster = TaskManager(java, fresh_collector, f"{OPTIONS},wall=20ms", version, edit)
    cluster.start(1, "red", MAP)
    asleep = (*labels, "TIMED_WAITING")
    wait_until(lambda: asleep in cluster.labels("job", "operator", "wait", "state"), "the task")
    off = flink_off(cluster.finish())
    assert off.keys() == reasons.keys()
    assert all(words in off[key] for key, words in reasons.items()), off
    assert cluster.labels("job", "operator", "wait") <= {labels, (*labels[:2], None)}
    assert cluster.vertices() == {}


@pytest.mark.one_jdk
def test_a_task_with_an_unknown_form_of_name_keeps_its_job(java, fresh_collector):
    cluster = TaskManager(java, fresh_collector, OPTIONS)
    cluster.start(1, "red", "Source (1/2)")
    wait_until(lambda: cluster.labels("job", "operator") == {("red", None)}, "the task")
    assert list(flink_off(cluster.finish())) == ["flink.operators"]
