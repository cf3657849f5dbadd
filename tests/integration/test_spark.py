"""examples/spark in Java and PySpark, adaptive or not, against Spark's REST API."""

import functools
import json
import statistics
from collections import Counter
from datetime import datetime

import pytest

from support import rss
from support.browser import chromium, open_tab
from support.collector import jvmpulse
from support.skewed_task import open_skewed_task, zoom_to_hottest_method
from support.spark_example import run_example, run_time, run_times, succeeded

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]

UDF = "job.Scramble.call"
SECRET = "4111111111111111"
# The job, its rows, and whether execution is adaptive. The skewed task needs over 10 s of CPU time
# to be the longest: on a busy machine, a stage's first tasks take up to 8 s to load their code.
RUNS = {
    "java": ("orders", 2_000_000, False),
    "java-adaptive": ("orders", 3_000_000, True),
    "python": ("orders.py", 2_400_000, False),
    "python-adaptive": ("orders.py", 2_400_000, True),
}
in_java = pytest.mark.parametrize("job", ["java", "java-adaptive"], indirect=True)
in_python = pytest.mark.parametrize("job", ["python", "python-adaptive"], indirect=True)


@pytest.fixture(scope="module")
def run(jdk, collector, tmp_path_factory):
    @functools.cache
    def once(name):
        options = f"collector={collector.url},flush_timeout=8s"
        if name == "python":  # Windows that end while the workers live, and within a task.
            options += ",interval=2s"
        return run_example(jdk, tmp_path_factory.mktemp(name), *RUNS[name], options)

    return once


@pytest.fixture(params=RUNS)
def job(request, run):
    return run(request.param)


def ask(collector, query, job, *flags):
    where = ["--where", f"appId={job.app_id}"]
    return json.loads(jvmpulse(query, collector.url, *where, *flags, "--format", "json").stdout)


def rows_by_stage(collector, job):
    return {int(row["name"]): row for row in ask(collector, "application", job)["rows"]}


def test_stages_have_the_names_that_spark_gives_them(job, collector):
    assert ask(collector, "application", job)["missing"] == []
    rows = rows_by_stage(collector, job)
    assert {number: (row["description"], row["callSite"]) for number, row in rows.items()} == {
        number: (stage.get("description"), stage["name"]) for number, stage in job.stages.items()
    }
    assert {(row["description"], row["query"]) for row in rows.values()} == {
        ("Checksum the orders", 0),
        ("Score each order", 1),
        (None, None),
    }


def test_counts_shuffle_and_spill_equal_those_of_spark(job, collector):
    rows = rows_by_stage(collector, job)
    for number, stage in job.stages.items():
        row = rows[number]
        assert row["tasks"]["count"] == stage["numCompleteTasks"]
        assert row["tasks"]["failed"] == stage["numFailedTasks"]
        assert row["spillBytes"] == stage["diskBytesSpilled"]
        assert row["shuffleReadBytes"] == stage["shuffleReadBytes"]
        assert row["shuffleWriteBytes"] == stage["shuffleWriteBytes"]
    assert sum(stage["numFailedTasks"] for stage in job.stages.values()) == 1


def test_task_times_are_those_of_spark(job, collector):
    """Of an even number of tasks, either middle one is a median."""
    rows = rows_by_stage(collector, job)
    for number, stage in job.stages.items():
        tasks, times = rows[number]["tasks"], run_times(stage)
        assert tasks["maxMs"] == max(times)
        low, high = statistics.median_low(times), statistics.median_high(times)
        assert 0.99 * low <= tasks["medianMs"] <= 1.01 * high


def test_the_slow_stage_ranks_first_and_names_its_skewed_task(job, collector):
    first = ask(collector, "application", job)["rows"][0]
    assert int(first["name"]) == job.slow_stage["stageId"]
    assert first["tasks"]["skewed"], run_times(job.slow_stage)
    longest = first["tasks"]["longest"]
    assert longest["index"] == job.slow_task["index"]
    assert longest["executor"] == job.slow_task["executorId"]


def test_samples_carry_their_query(job, collector):
    for number, row in rows_by_stage(collector, job).items():
        if row["query"] is not None and row["cpu"] > 200e6:
            in_query = collector.profile("cpu", appId=job.app_id, stage=number, query=row["query"])
            assert in_query.total > 0.5 * row["cpu"]
    scoring = collector.profile("cpu", appId=job.app_id, query=1)
    checksum = collector.profile("cpu", appId=job.app_id, query=0)
    assert any("DigestUtils" in frame for frame in frames_of(checksum))
    assert not any("DigestUtils" in frame for frame in frames_of(scoring))


def runs(frame, operator):
    return "GeneratedIterator" in frame and operator in frame.partition(" [")[2]


def frames_of(profile):
    return {frame for stack in profile.stacks for frame in stack}


def test_generated_frames_name_their_operators(job, collector):
    number = job.slow_stage["stageId"]
    assert "SortMergeJoin" in rows_by_stage(collector, job)[number]["operators"]
    joining = frames_of(collector.profile("cpu", appId=job.app_id, stage=number))
    assert any(runs(frame, "SortMergeJoin") for frame in joining)
    checksum = frames_of(collector.profile("cpu", appId=job.app_id, query=0))
    assert checksum and not any(runs(frame, "SortMergeJoin") for frame in checksum)


def test_no_literal_of_the_job_leaves_the_jvms(job, collector):
    records = jvmpulse("records", collector.url, "--where", f"appId={job.app_id}").stdout
    assert "Score each order" in records
    assert SECRET not in records


@in_java
def test_the_udf_is_counted_as_the_accumulator_counts_it(job, collector):
    rows = collector.methods(appId=job.app_id)
    assert {f"{row['className']}.{row['methodName']}" for row in rows} == {UDF}
    assert sum(row["count"] for row in rows) == int(job.printed["calls"]) > 0


@in_java
def test_the_skewed_task_spends_the_cpu_time_that_spark_measured_in_the_udf(job, collector):
    where = {"stage": job.slow_stage["stageId"], "task": job.slow_task["index"]}
    task = collector.profile("cpu", appId=job.app_id, **where)
    metrics = job.slow_task["taskMetrics"]
    measured = metrics["executorCpuTime"] + metrics["executorDeserializeCpuTime"]
    assert task.total == pytest.approx(measured, rel=0.1)
    assert task.under(UDF) >= 0.7 * task.total, task.leaves().most_common(5)


@in_java
def test_the_hot_method_of_the_skewed_task_is_two_clicks_from_the_application(job, collector):
    with chromium() as browser, open_tab(browser, collector.url) as tab:
        tab.open("applications", where=f"appId={job.app_id}")
        open_skewed_task(tab, job.slow_stage["stageId"])
        assert zoom_to_hottest_method(tab) == UDF


@in_python
def test_python_has_the_cpu_time_that_the_workers_measured(job, collector):
    rows = rows_by_stage(collector, job)
    slow = rows[job.slow_stage["stageId"]]
    assert slow["python"] == pytest.approx(int(job.printed["pythonCpuNanos"]), rel=0.15)
    assert {row["python"] for row in rows.values() if row["query"] == 0} == {0}


@in_python
def test_the_plan_below_a_python_udf_belongs_to_its_task(job, collector):
    where = {"appId": job.app_id, "role": "executor"}
    whole = collector.profile("cpu", **where)
    stage = collector.profile("cpu", **where, stage=job.slow_stage["stageId"])
    assert joining(stage) == joining(whole) > 0


def joining(profile):
    joins = {frame for frame in frames_of(profile) if runs(frame, "SortMergeJoin")}
    return sum(value for stack, value in profile.stacks.items() if joins.intersection(stack))


@in_python
def test_the_cpu_profile_of_an_executor_leaves_python_out(job, collector):
    where = {"appId": job.app_id, "executor": job.slow_task["executorId"]}
    used = max(record["processCpuTime"] for record in collector.records("CpuAndMemory", **where))
    assert collector.profile("cpu", **where).total == pytest.approx(used, rel=0.1)


def test_the_size_is_what_was_asked_for_against_what_was_used(job, collector):
    size = ask(collector, "size", job)
    assert (size["executors"]["count"], size["cores"]["asked"]) == (2, 1)
    assert size["memory"]["heapBytes"] == 1024 << 20
    assert size["memory"]["containerBytes"] == (1024 + 384) << 20
    assert size["memory"]["spillBytes"] == sum(s["diskBytesSpilled"] for s in job.stages.values())
    tasks = [task for stage in job.stages.values() for task in stage["tasks"].values()]
    assert sum(map(run_time, tasks)) <= size["cores"]["taskMs"]
    assert size["cores"]["taskMs"] <= 1.05 * sum(task["duration"] for task in tasks)
    idle = size["executors"]["upMs"] - size["cores"]["taskMs"]
    assert size["executors"]["idleMs"] == pytest.approx(idle, rel=0.05)


def test_the_memory_of_python_workers_counts_against_the_container(run, collector):
    python, java = (ask(collector, "size", run(name))["memory"] for name in ("python", "java"))
    assert java.get("peakChildrenBytes", 0) < 20 << 20 < python["peakChildrenBytes"]
    workers = collector.records("CpuAndMemory", appId=run("python").app_id, role="executor")
    together = [r["vmRSS"] + r.get("children", {}).get("rssBytes", 0) for r in workers]
    assert python["peakContainerBytes"] >= max(together)


def test_a_run_is_set_against_an_earlier_one_whose_stages_have_other_numbers(run, collector):
    earlier, later = run("java"), run("java-adaptive")
    assert earlier.slow_stage["stageId"] != later.slow_stage["stageId"]
    answer = ask(collector, "application", later, "--base-where", f"appId={earlier.app_id}")
    pairs = {int(row["name"]): row["base"] for row in answer["rows"]}
    assert int(pairs[later.slow_stage["stageId"]]["name"]) == earlier.slow_stage["stageId"]
    assert [base["description"] for base in pairs.values()] == [
        row["description"] for row in answer["rows"]
    ]

    flags = ["--where", f"appId={later.app_id}", "--where", f"stage={later.slow_stage['stageId']}"]
    flags += ["--base-where", f"appId={earlier.app_id}"]
    flags += ["--base-where", f"stage={earlier.slow_stage['stageId']}"]
    grown = jvmpulse("diff", collector.url, *flags, "--scale", "none", "--limit", "1").stdout
    assert UDF in grown


def test_each_executor_sends_its_last_window(job, collector):
    statuses = collector.records("AgentStatus", appId=job.app_id, role="executor")
    last = {status["executor"]: status for status in statuses if status.get("final")}
    assert last.keys() == {"0", "1"}
    for task in (task for stage in job.stages.values() for task in succeeded(stage)):
        launched = datetime.strptime(task["launchTime"], "%Y-%m-%dT%H:%M:%S.%fGMT")
        ended = (launched - datetime(1970, 1, 1)).total_seconds() * 1000 + task["duration"]
        assert last[task["executorId"]]["endMillis"] > ended
    for status in last.values():
        assert not {"records", "adviceErrors", "sparkTasks"} & status["dropped"].keys()


@in_java
def test_resident_memory_is_explained(job, collector):
    for process in collector.processes(appId=job.app_id):
        rss.check_explained(collector.records("CpuAndMemory", process=process["processUuid"]))


def test_the_driver_is_grouped_with_its_executors(job, collector):
    processes = collector.processes(appId=job.app_id)
    assert Counter(process["role"] for process in processes) == {"driver": 1, "executor": 2}
