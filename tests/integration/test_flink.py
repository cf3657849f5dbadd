"""examples/flink/run: a real JobManager and TaskManager, checked against Flink's own figures."""

import json
import re
import subprocess
from types import SimpleNamespace

import pytest

from support.collector import jvmpulse
from support.confine import may_sample_kernel
from support.flink import EXAMPLE, FLINK, FlinkExample
from support.profile import Profile
from support.waiting import wait_until
from support.wire import now_millis

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]

SOURCE, SCORE, SINK = "Source: events", "score", "store: Writer"
HOT_METHOD = "scoring.ScoringJob$Score.map"
# Flink's CPU mode needs perf events, with or without the agent.
MODES = ["ITIMER", "CPU"] if may_sample_kernel() else ["ITIMER"]


def await_window(collector, start):
    """Waits for a window of the TaskManager's that starts at `start` or later; gives its start."""

    def first():
        windows = collector.records("AgentStatus", role="taskmanager")
        return min((w["startMillis"] for w in windows if w["startMillis"] >= start), default=None)

    return wait_until(first, "a window of the TaskManager's")


@pytest.fixture(scope="module")
def run(jdk, collector, tmp_path_factory):
    """Runs the example once. Flink's profiler runs in the span for which its times are taken."""
    example = FlinkExample(tmp_path_factory.mktemp("flink"), jdk, collector.url)
    seen = SimpleNamespace(example=example, pages={}, spans={})
    try:
        example.await_job()
        wait_until(lambda: all(t.total() > 3000 for t in example.times().values()), "a steady job")
        seen.subtasks = example.subtasks()
        before, seen.start = example.times(), now_millis()
        for mode in MODES:
            start = now_millis()
            seen.pages[mode] = example.profile(mode, seconds=4)
            seen.spans[mode] = start, now_millis()
        start = now_millis()
        seen.spans["afterwards"] = start, await_window(collector, start) + 1
        after, seen.end = example.times(), now_millis()
        seen.times = {task: after[task] - before[task] for task in after}
        example.stop()
    finally:
        seen.left_running = example.kill()
    return seen


@pytest.fixture(scope="module")
def operators(run, collector):
    span = ["--from", run.start, "--to", run.end]
    view = json.loads(jvmpulse("application", collector.url, *span, "--format", "json").stdout)
    assert (view["by"], view["across"]) == ("operator", "subtask")
    return {row["name"]: row for row in view["rows"]}


def test_the_cpu_bound_operator_ranks_first(operators):
    assert next(iter(operators)) == SCORE
    assert operators[SCORE]["cpu"] > 5 * (operators[SOURCE]["cpu"] + operators[SINK]["cpu"])


@pytest.mark.parametrize(
    ("task", "activity"), [(SOURCE, "backPressured"), (SCORE, "onCpu"), (SINK, "idle")]
)
def test_operators_are_told_apart(operators, task, activity):
    assert operators[task]["shares"][activity] > 0.7, operators[task]


@pytest.mark.parametrize("task", [SOURCE, SCORE, SINK])
def test_shares_agree_with_flinks_metrics(run, operators, task):
    shares, times = operators[task]["shares"], run.times[task]
    ours = {
        "busy": shares["onCpu"] + shares["other"],
        "backPressured": shares["backPressured"],
        "idle": shares["idle"],
    }
    # A task that was woken and waits for a core is on-CPU to us, and still waiting to Flink.
    assert ours == pytest.approx({name: times[name] / times.total() for name in ours}, abs=0.15)


def test_operators_and_subtasks_have_flinks_names_and_numbers(run, operators):
    ours = {name: sorted(int(c["name"]) for c in row["cells"]) for name, row in operators.items()}
    assert ours == run.subtasks == {SOURCE: [0], SCORE: [0], SINK: [0, 1]}


def test_the_hot_method_is_charged_to_its_operator(run, collector):
    hot = collector.profile("cpu", by="operator").through(HOT_METHOD)
    # The sink runs Flink's input loop too. Once the JIT has inlined the hot method there, a stray
    # sample of the sink's can read as that method. The source has no such code.
    assert set(hot.roots()) <= {f"[operator={SCORE}]", f"[operator={SINK}]"}
    assert hot.roots()[f"[operator={SCORE}]"] > 0.97 * hot.total


@pytest.mark.parametrize("mode", MODES)
def test_flinks_profiler_page_names_the_hot_method(run, mode):
    samples = run.pages[mode]
    in_tasks = samples["org/apache/flink/runtime/taskmanager/Task.run"]
    assert samples["scoring/ScoringJob$Score.map"] > in_tasks / 2, samples


@pytest.mark.parametrize("span", [*MODES, "afterwards"])
def test_the_agent_samples_on_beside_flinks_profiler(run, collector, span):
    start, end = run.spans[span]
    query = ["--from", start, "--to", end, "--where", f"operator={SCORE}", "--format", "collapsed"]
    profile = Profile.parse(jvmpulse("profile", collector.url, *query).stdout)
    assert profile.under(HOT_METHOD) > profile.total / 2


def test_both_processes_have_their_role_and_send_their_last_window(run, collector):
    last = [status for status in collector.records("AgentStatus") if status["final"]]
    assert sorted(status["role"] for status in last) == ["jobmanager", "taskmanager"]
    assert {status["appId"] for status in last} == {f"scoring-{run.example.process.pid}"}
    assert [status["warnings"] for status in last] == [[], []]


def test_the_script_reports_and_leaves_nothing_behind(run):
    assert run.example.process.returncode == 0, run.example.output
    assert re.search(rf"BACK-PRESSURED.*\n(.*\n)*.*{SOURCE}", run.example.output)
    assert not run.left_running
    assert list(run.example.scratch.iterdir()) == []


def test_parks_are_timed_again_after_flinks_lock_mode(java, fresh_collector):
    (jar,) = FLINK.glob("lib/flink-dist-*.jar")
    options = f"collector={fresh_collector.url},interval=100ms"

    def warnings():
        return {w for status in fresh_collector.records("AgentStatus") for w in status["warnings"]}

    with java.start("AfterLockMode", jar, options=options) as jvm:
        (warning,) = wait_until(warnings, "the agent to notice")
        jvm.send_line()
        waited = jvm.wait().measured["waited"]
    assert "Unsafe.park" in warning
    assert fresh_collector.profile("lock").under("AfterLockMode.take") == pytest.approx(
        waited, rel=0.25
    )


@pytest.mark.parametrize("call", [["--second", "3"], ["--seconds", "3s"], ["--collector"]])
def test_a_wrong_call_is_named(call):
    done = subprocess.run([EXAMPLE, *call], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert call[0] in done.stderr.splitlines()[0]
