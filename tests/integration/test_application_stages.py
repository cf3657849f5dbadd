"""Stages with their names, tasks and Python time, from records whose answers are known."""

import json
import os
import re
import subprocess

import pytest

from support.collector import Collector, jvmpulse
from support.paths import JVMPULSE
from support.records import NASTY, encode_stacks
from support.rollups import settle
from support.spark_runs import SECOND, Run
from support.wire import lines

MOST = 2**63 - 1
JOIN = ["Sort", "SortMergeJoin", "Project", "Exchange"]
# Past this many records of a type, a collector reads their rollups.
LONG_WINDOWS = 3100


def orders():
    """Stage 3 has a skewed task, 4 runs Python, 5 has no sample, and 6 has failed."""
    run = Run("orders", hour=12)
    names = {"description": "join orders", "callSite": "count at Orders.java:31"}
    run.stage(3, 0, 9, query=2, job=1, operators=JOIN, **names)
    run.samples(3, {"Join.even": 1}, "1", query=2, task=0)
    run.samples(3, {"Join.hot": 4}, "2", 5, query=2, task=17)
    run.samples(3, {"Join.even": 1}, "2", query=2, task=11)
    run.tasks(3, [190, 200, 200, 210] * 2, "1", query=2, spillBytes=5, shuffleReadBytes=100)
    run.tasks(3, [200] * 5, "2", first=10, running={"count": 1, "index": 17, "runMillis": 9000})
    longest = {"cpuNanos": 40 * SECOND, "shuffleReadBytes": 900, "spillBytes": 2**30}
    sums = {"spillBytes": 2**30, "memorySpillBytes": 2**32, "shuffleReadBytes": 900, "gcMillis": 7}
    run.tasks(3, [44_011], "2", 5, first=17, longest=longest, **sums)
    run.stage(
        4, 9, 10, query=3, callSite="collect at /srv/jobs/job.py:9", operators=["BatchEvalPython"]
    )
    for executor in ("1", "2"):
        run.samples(4, {"Pickle.dump": 0.25}, executor, 9, query=3)
        run.samples(4, {"[python_worker]": 5}, executor, 9, kind="python", query=3)
        run.tasks(4, [5000, 5100], executor, 9, query=3)
    run.stage(5, 10, 11, query=3, description=NASTY)
    run.tasks(5, [3, 4], "1", 10, query=3)
    run.stage(6, 11, 13, status="failed", lostTasks=1)
    run.tasks(6, [], "1", 11, failed=1, failure="java.io.IOException")
    run.tasks(6, [], "2", 12, failed=2, killed=1, failure="java.lang.ArithmeticException")
    return run


# For each stage: the tasks that have ended, the count and age of those running, and the verdict.
SKEWS = {
    "even": ([5000] * 9 + [6000], None, False),
    "tiny": ([10] * 9 + [900], None, False),
    "warming up": ([2400, 2500] + [100] * 30, None, False),
    "a slow first wave of half the tasks": ([14_000, 13_000, 900, 800], None, False),
    "one of two": ([60_000, 1000], None, True),
    "one straggler": ([100] * 9 + [2200], None, True),
    "two hot keys": ([1000] * 9 + [21_000, 22_000], None, True),
    "a single task": ([90_000], None, False),
    "still running": ([1000] * 9, (1, 22_000), True),
    "hardly begun": ([10], (8, 30_000), False),
}
# A PySpark join on a busy machine: the first task on each of two cores ran cold code.
COLD_START = [6599, 6717, 639, 691, 608, 9527, 620, 701]
# For each stage of such tasks: the field, what the longest read, what all read, and the verdict.
READS = {
    "a hot key": ("shuffleReadBytes", 8_000_000, 9_200_000, True),
    "one large file": ("inputBytes", 2**30, 2**30 + 7 * 2**20, True),
    "even input": ("shuffleReadBytes", 8_000_000, 64_000_000, False),
    "the only row": ("shuffleReadBytes", 60, 60, False),
}


def skews():
    run = Run("skews", hour=11)
    for stage, (millis, running, _) in enumerate(SKEWS.values()):
        fields = (
            {"running": {"count": running[0], "index": 99, "runMillis": running[1]}}
            if running
            else {}
        )
        run.tasks(stage, millis, "7", **fields)
    stale = {"running": {"count": 1, "index": 5, "runMillis": 50_000}}
    run.stage(20, 0, 2)
    run.tasks(20, [100] * 5, "lost", **stale)
    run.tasks(21, [100] * 5, "lost", **stale)
    run.tasks(21, [100], "7", 30)
    for stage, (field, longest, whole, _) in enumerate(READS.values(), 30):
        run.tasks(stage, COLD_START, "7", longest={field: longest}, **{field: whole})
    return run


def retried():
    """The first two attempts lose tasks with their executors."""
    run = Run("retried", "retried")
    run.stage(1, 0, 2, status="failed", lostTasks=4)
    run.stage(1, 3, 5, attempt=1, status="failed", lostTasks=2)
    run.stage(1, 6, 8, attempt=2, lostTasks=0)
    run.tasks(1, [100], "1", 0, failed=1)
    run.tasks(1, [100], "2", 7)
    return run


def notebook():
    """One driver runs three applications in turn, some hours after another has run one."""
    runs = [Run(name, "notebook", hour) for hour, name in enumerate(["other", "c", "b", "a"])]
    for run in runs:
        run.stage(0, callSite="count at cell:1")
        for stage in (0, 1):
            run.tasks(stage, [5], "driver", 2)
        for each in run.records if run.hour > 0 else []:
            each["processUuid"] = "notebook"
    return runs


def long_run():
    run = Run("long", hour=1)
    run.stage(0, 0, LONG_WINDOWS, description="all night")
    for window in range(LONG_WINDOWS):
        millis = [100, 200, 70_000 if window == 1234 else 300]
        run.tasks(0, millis, str(window % 2), window, first=3 * window, spillBytes=2)
    return run


def lacking(name, driver=None, executor=None, has_tasks=False):
    """`driver` and `executor` are the fields of their AgentStatus."""
    run = Run(name, name)
    run.samples(1, {"work": 1}, query=8)
    run.status("1", **executor or {})
    if driver is not None:
        run.status("driver", **driver)
    if has_tasks:
        run.tasks(1, [50], description="from the task")
    return run


def odd():
    run = Run("odd", "odd")
    run.tasks(1, [100, 300])
    for fields in (
        {"stage": "1", "succeeded": 50},
        {"stage": -1, "succeeded": 50},
        {"stage": 1, "succeeded": "9", "runMillis": [1, [2], ["3", 4], [5, -6]], "longest": 7},
        {"stage": 1, "runMillis": {}, "running": {"count": -1}, "failure": 3},
        *[{"stage": 2, "succeeded": MOST, "runMillis": [[MOST, MOST], [1, MOST]], "gcMillis": MOST}]
        * 3,
        {"stage": 2, "longest": {"runMillis": MOST}},
    ):
        run.add("1", "SparkTasks", **fields)
    run.add("driver", "SparkStage", stage=1, operators=[1, "", "Sort"], job="x", description=[])
    run.add("driver", "SparkStage", stage=2, operators=7, submittedMillis=MOST, completedMillis=0)
    return run


def session():
    """Two Flink jobs have an operator of the same name."""
    run = Run("", "session")
    stacks = [
        (["map"], n * SECOND, {"job": job, "operator": "Map", "subtask": "0"})
        for n, job in enumerate(["a", "b"], 1)
    ]
    run.add("tm", "Profile", kind="cpu", role="taskmanager", **encode_stacks(stacks))
    return run


def everything():
    off = {"off": {"integration.spark_driver": "DAGScheduler has no such method"}}
    runs = [
        *(orders(), skews(), long_run(), odd(), session(), retried(), *notebook()),
        lacking("no-driver", has_tasks=True),
        lacking("old", {"settings": {}}, {"settings": {}}),
        lacking("unknown-spark", off, has_tasks=True),
        lacking("switched-off", {}, {"settings": {"spark": False}}),
    ]
    return [each for run in runs for each in run.records]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("stages") / "all.jsonl"
    path.write_bytes(lines(everything()))
    return path


@pytest.fixture(
    scope="module",
    params=["file", "sqlite", pytest.param("clickhouse", marks=pytest.mark.all_only)],
)
def source(request, recording, tmp_path_factory):
    if request.param == "file":
        yield recording
        return
    is_sqlite = request.param == "sqlite"
    flags = [] if is_sqlite else ["--store", request.getfixturevalue("clickhouse").store()]
    with Collector(tmp_path_factory.mktemp("stages"), *flags) as collector:
        jvmpulse("import", recording, "--to", collector.url)
        settle(collector)
        yield collector.url


def text(source, *where, flags=()):
    return jvmpulse("application", source, *(f"--where={each}" for each in where), *flags).stdout


def answer(source, *where, flags=()):
    return json.loads(text(source, *where, flags=[*flags, "--format=json"]))


def rows(source, *where, flags=()):
    return {row["name"]: row for row in answer(source, *where, flags=flags)["rows"]}


def having(row, **expected):
    return {key: row[key] for key in expected} == expected


def test_a_stage_has_its_names_tasks_and_spill(source):
    reply = answer(source, "appId=orders")
    assert reply["missing"] == []
    join = next(row for row in reply["rows"] if row["name"] == "3")
    assert having(join, query=2, job=1, description="join orders", operators=JOIN)
    assert having(join, callSite="count at Orders.java:31", status="succeeded", elapsedMs=90_000)
    assert having(join, spillBytes=2**30 + 5, memorySpillBytes=2**32, shuffleReadBytes=1000, gcMs=7)
    assert having(join["tasks"], count=14, running=0, medianMs=200, maxMs=44_011, skewed=True)
    assert join["tasks"]["skew"] == pytest.approx(44_011 / 200)
    longest = join["tasks"]["longest"]
    assert having(longest, index=17, executor="2", isRunning=False, cpuMs=40_000, inputBytes=None)


def test_python_counts_in_the_ranking_and_stages_without_samples_have_rows(source):
    found = rows(source, "appId=orders")
    assert list(found) == ["4", "3", "5", "6"]
    assert having(found["4"], cpu=SECOND // 2, python=10 * SECOND)
    assert having(found["5"], cpu=0, cells=[], description=NASTY)
    assert found["5"]["tasks"]["count"] == 2
    assert having(found["6"]["tasks"], count=0, failed=4, killed=1, medianMs=None, longest=None)
    assert found["6"]["tasks"]["failure"] == "java.lang.ArithmeticException"


def test_filtered_rows_keep_their_names(source):
    assert list(rows(source, "appId=orders", "query=3")) == ["4", "5"]
    assert list(rows(source, "appId=orders", "stage=5")) == ["5"]
    assert list(rows(source, "appId=orders", "stage!=4", "query!=")) == ["3", "5"]
    (one_task,) = rows(source, "appId=orders", "task=17").values()
    assert having(one_task, name="3", cpu=4 * SECOND, description="join orders")
    on_one = rows(source, "appId=orders", "executor=1")["3"]
    assert having(on_one, cpu=SECOND, callSite="count at Orders.java:31", spillBytes=5)
    assert having(on_one["tasks"], count=8, skewed=False)


def test_a_range_inside_a_stage_shows_it_as_it_was_then(source):
    run = orders()
    (early,) = rows(source, "appId=orders", flags=["--to", run.millis(1)]).values()
    assert having(early, status="running", elapsedMs=10_000)
    assert having(early["tasks"], count=13, running=1, skewed=True)
    assert having(early["tasks"]["longest"], index=17, executor="2", isRunning=True, runMs=9000)
    assert "task 17 on executor 2 was still running after 9.00 s" in text(
        source, "appId=orders", flags=["--to", run.millis(1)]
    )
    span = ["--from", run.millis(5), "--to", run.millis(6)]
    (middle,) = rows(source, "appId=orders", flags=span).values()
    assert having(middle, cpu=4 * SECOND, operators=JOIN)


def test_which_stages_count_as_skewed(source):
    found = {int(name): row["tasks"] for name, row in rows(source, "appId=skews").items()}
    verdicts = {name: found[stage]["skewed"] for stage, name in enumerate(SKEWS)}
    assert verdicts == {name: case[2] for name, case in SKEWS.items()}
    running = found[list(SKEWS).index("still running")]
    assert having(running, skew=22, maxMs=22_000)
    assert having(running["longest"], index=99, executor="7", isRunning=True)
    for stage in (20, 21):
        assert having(found[stage], running=0, maxMs=100, skewed=False)


def test_a_task_that_read_most_of_the_input_is_skewed_beside_a_cold_first_wave(source):
    found = rows(source, "appId=skews")
    verdicts = {name: found[str(stage)]["tasks"]["skewed"] for stage, name in enumerate(READS, 30)}
    assert verdicts == {name: case[-1] for name, case in READS.items()}


def test_lost_tasks_count_for_each_attempt_that_the_selection_has(source):
    def failed(*where, flags=()):
        return rows(source, "appId=retried", *where, flags=flags)["1"]["tasks"]["failed"]

    assert failed() == 7
    assert failed(flags=["--from", retried().millis(3)]) == 2
    assert failed("executor=1", flags=["--to", retried().millis(3)]) == 1


def test_the_earlier_applications_of_one_driver_keep_their_time_and_their_driver(source):
    flags = ["--base-previous", "--base-where=service=notebook"]
    reply = answer(source, "service=notebook", flags=flags)
    assert [each["appId"] for each in reply["applications"]] == ["a", "b", "c", "other"]
    assert having(reply["base"], appId="b", lastMillis=notebook()[2].millis(3))
    (sentence,) = answer(source, "appId=b")["missing"]
    assert sentence.endswith("1 of the 2 stages: the driver's agent has not reported them.")


def test_a_long_stage_is_summed_exactly(source):
    (row,) = rows(source, "appId=long").values()
    assert having(row, description="all night", status="succeeded", spillBytes=2 * LONG_WINDOWS)
    assert having(row["tasks"], count=3 * LONG_WINDOWS, medianMs=200, maxMs=70_000)
    assert having(row["tasks"]["longest"], index=3 * 1234 + 2, executor="0")


@pytest.mark.parametrize(
    ("name", "reasons", "is_printed"),
    [
        ("no-driver", ["the source has no record of it"], True),
        ("old", ["the driver's agent is too old", "the executors' agent is too old"], False),
        ("unknown-spark", ["has turned a part", "DAGScheduler has no such method"], True),
        ("switched-off", ["has not reported them", "runs with spark=off"], False),
    ],
)
def test_what_is_missing_has_its_reason(source, name, reasons, is_printed):
    reply = answer(source, f"appId={name}")
    for sentence, reason in zip(reply["missing"], reasons, strict=True):
        assert reason in sentence
    assert having(reply["rows"][0], query=8, callSite=None, operators=None)
    table = " ".join(text(source, f"appId={name}").split())
    assert (reasons[-1] in table, "from the task" in table) == (is_printed, is_printed)
    assert ("WALL LOCK ALLOC SKEW" in table) != is_printed


def test_malformed_records_do_no_harm(source):
    found = rows(source, "appId=odd")
    assert list(found) == ["1", "2"]
    assert having(found["1"], operators=["Sort"], job=None, description=None)
    assert having(found["1"]["tasks"], count=2, medianMs=300, running=0, failure=None)
    assert having(found["2"], gcMs=MOST, elapsedMs=None, operators=[])
    assert "STAGE" in text(source, "appId=odd")


def test_operators_of_two_jobs_stay_apart(source):
    found = answer(source, "service=session")["rows"]
    assert [(row["job"], row["name"], row["cpu"] / SECOND) for row in found] == [
        ("b", "Map", 2),
        ("a", "Map", 1),
    ]
    assert re.search(r"^JOB +OPERATOR .*\nb +Map .*\na +Map", text(source, "service=session"), re.M)


def test_an_old_agent_in_flink_is_the_reason_for_operators_without_jobs():
    (profile,) = session().records
    status = profile | {"type": "AgentStatus", "seq": 0, "settings": {}}
    without_jobs = profile | {"labelSets": [{"operator": name} for name in "ab"]}
    for records, count in (([without_jobs, status], 1), ([without_jobs], 0)):
        done = jvmpulse("application", "-", "--format=json", input=lines(records).decode())
        assert ["too old" in each for each in json.loads(done.stdout)["missing"]] == [True] * count


def test_the_table_says_what_each_stage_is(source):
    table = text(source, "appId=orders")
    assert re.search(
        r"^STAGE +QUERY +CPU +PYTHON +TASKS +MEDIAN +LONGEST +SPILL +WHAT$", table, re.M
    )
    join = (
        r"^3 +2 +6.00 s +0 ns +14 +200 ms +\* 44.01 s +1.00 GiB +join orders: Sort, SortMergeJoin$"
    )
    assert re.search(join, table, re.M)
    assert re.search(r"^4 +3 .* collect at job.py:9: BatchEvalPython$", table, re.M)
    prose = " ".join(table.split())
    assert "Stage 3 is skewed: task 17 on executor 2 took 44.01 s, 220.1 times" in prose
    assert "90.0% of the stage's input" in prose
    assert "Stage 6 failed. Task attempts that failed in stage 6: 4 (1 lost" in prose
    assert table.splitlines()[-1].startswith(f"  jvmpulse size {source} --where appId=orders  #")
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x80-\x9f]", table)


def suggested(table):
    """Runs the commands that the text suggests, as a shell would."""
    commands = re.findall(r"^  (jvmpulse (?:profile|diff) (?:.*\\\n)*.*)", table, re.M)
    path = {"PATH": f"{JVMPULSE.parent}:{os.environ['PATH']}"}
    how = {"env": os.environ | path, "capture_output": True, "text": True, "check": True}
    return [subprocess.run(["bash", "-c", each], **how).stdout for each in commands]


def assert_commands_show_the_hot_method(table):
    alone, against_others = suggested(table)
    assert "Join.hot" in alone
    assert "Join.even" not in alone
    assert re.search(r"\+100.0 .* Join.hot$", against_others, re.M)
    assert re.search(r"-100.0 .* Join.even$", against_others, re.M)


def test_the_suggested_commands_work_as_printed(source):
    table = text(source, "appId=orders", flags=["--to", orders().millis(9)])
    assert_commands_show_the_hot_method(table)


@pytest.mark.parametrize("app_id", ["it's $HOME", "line\nbreak 'and' \\ \x9b"])
def test_commands_quote_odd_names_and_join_several_files(tmp_path, app_id):
    records = [each | {"appId": app_id} for each in orders().records]
    paths = [tmp_path / "first half.jsonl", tmp_path / "second.jsonl"]
    paths[0].write_bytes(lines(records[::2]))
    paths[1].write_bytes(lines(records[1::2]))
    assert_commands_show_the_hot_method(jvmpulse("application", *paths).stdout)


def test_a_task_that_waited_is_shown_by_its_wall_time():
    run = Run("waits")
    run.tasks(1, [100, 100, 30_000], "driver", longest={"cpuNanos": SECOND})
    table = jvmpulse("application", "-", input=lines(run.records).decode()).stdout
    assert "task 2 in the driver took 30.00 s" in table
    assert table.count("SOURCE --kind wall ") == 2
    assert "Python" not in table

    run.samples(1, {"Task.run": 1}, "driver", 2)
    run.samples(1, {"[python_worker]": 3}, "driver", 2, kind="python")
    table = jvmpulse("application", "-", input=lines(run.records).decode()).stdout
    assert "Python workers used 75.0% of the stage's CPU time" in " ".join(table.split())


def test_a_pipe_has_the_same_answer_and_cannot_be_named_again(recording):
    flags = ["--where=appId=orders", "--where=executor=2"]
    piped = jvmpulse("application", "-", *flags, input=recording.read_text()).stdout
    named = jvmpulse("application", recording, *flags).stdout
    assert "jvmpulse profile SOURCE " in piped
    assert piped == named.replace(str(recording), "SOURCE")


def test_of_many_applications_a_collector_reads_the_latest_that_has_stages(fresh_collector):
    runs = [Run(f"app-{hour}", hour=hour) for hour in range(30)]
    for run in runs:
        run.status("driver")
        if run.hour < 28:
            run.samples(run.hour, {"work": 1})
    # Reading this profile would raise a notice.
    runs[0].records[-1]["encoding"] = 99
    fresh_collector.post([each for run in runs for each in run.records])
    done = jvmpulse("application", fresh_collector.url, "--format=json")
    reply = json.loads(done.stdout)
    assert done.stderr == ""
    assert [each["appId"] for each in reply["applications"]] == [
        f"app-{n}" for n in range(27, -1, -1)
    ]
    assert [row["name"] for row in reply["rows"]] == ["27"]
    done = jvmpulse("application", fresh_collector.url, "--where=stage=2")
    assert done.stdout.startswith("appId=app-2\n")
    assert "profiles skipped" in done.stderr
