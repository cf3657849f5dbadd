"""examples/flink/run: a real session cluster, checked against Flink's own figures.

Set FLINK_HOME to try another version of Flink.
"""

import json
import os
import re
import subprocess
from collections import defaultdict
from types import SimpleNamespace

import pytest

from support.collector import jvmpulse
from support.confine import may_sample_kernel
from support.flink import EXAMPLE, FLINK, FlinkExample
from support.paths import ROOT
from support.profile import Profile
from support.waiting import wait_until
from support.wire import now_millis

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]

SOURCE, SCORE, SINK, NOTIFY = "Source: events", "score", "store: Writer", "notify"
SCORING, ARCHIVING = "scoring", "archiving"
SUBTASKS = {
    **{(job, name): [0] for job in (SCORING, ARCHIVING) for name in (SOURCE, SCORE)},
    **{(job, SINK): [0, 1] for job in (SCORING, ARCHIVING)},
    (ARCHIVING, NOTIFY): [0],
}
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
        example.await_jobs()
        wait_until(lambda: all(t.total() > 3000 for t in example.times().values()), "a steady job")
        seen.subtasks, seen.ids, seen.edges = example.subtasks(), example.ids(), example.edges()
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
    return {(row["job"], row["name"]): row for row in view["rows"]}


def test_the_cpu_bound_operator_ranks_first(operators):
    assert next(iter(operators)) == (SCORING, SCORE)
    cpu = {task: row["cpu"] for task, row in operators.items()}
    assert cpu[SCORING, SCORE] > 5 * (cpu[SCORING, SOURCE] + cpu[SCORING, SINK])
    assert cpu[SCORING, SCORE] > 5 * cpu[ARCHIVING, SCORE]


@pytest.mark.parametrize(
    ("job", "name", "activity"),
    [
        (SCORING, SOURCE, "backPressured"),
        (SCORING, SCORE, "onCpu"),
        (SCORING, SINK, "idle"),
        (ARCHIVING, SCORE, "backPressured"),
    ],
)
def test_operators_are_told_apart(operators, job, name, activity):
    assert operators[job, name]["shares"][activity] > 0.7, operators[job, name]


def test_each_job_has_its_own_cause_of_back_pressure(operators):
    assert {task: row["holdsUp"] for task, row in operators.items() if row["holdsUp"]} == {
        (SCORING, SCORE): [SOURCE],
        (ARCHIVING, SINK): [SCORE, SOURCE],
    }


def test_the_records_give_flinks_graph(run, collector):
    tasks = collector.records("FlinkTask")
    assert {(t["job"], t["operator"]): (t["jobId"], t["vertexId"]) for t in tasks} == run.ids
    assert run.edges == {
        (writer["jobId"], writer["vertexId"], reader["vertexId"])
        for writer in tasks
        for reader in tasks
        if set(writer["writes"]) & set(reader["reads"])
    }


def test_tasks_and_their_helpers_have_a_job_from_their_first_sample(run, collector):
    jobs = defaultdict(set)
    for profile in collector.records("Profile", role="taskmanager"):
        for labels in profile["labelSets"]:
            jobs[labels["thread"]].add(labels.get("job"))
    assert jobs["Flink task"] == jobs["OutputFlusher"] == {SCORING, ARCHIVING}
    assert jobs["main"] == {None}


@pytest.mark.parametrize("task", SUBTASKS, ids="/".join)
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
    assert ours == run.subtasks == SUBTASKS


def test_the_hot_method_is_charged_to_its_operator(run, collector):
    hot = collector.profile("cpu", by="operator", job=SCORING).through(HOT_METHOD)
    assert hot.total > 0.97 * collector.profile("cpu").under(HOT_METHOD)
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
    query = ["--from", start, "--to", end, "--format", "collapsed"]
    query += ["--where", f"job={SCORING}", "--where", f"operator={SCORE}"]
    profile = Profile.parse(jvmpulse("profile", collector.url, *query).stdout)
    assert profile.under(HOT_METHOD) > profile.total / 2


def test_both_processes_have_their_role_and_send_their_last_window(run, collector):
    last = [status for status in collector.records("AgentStatus") if status["final"]]
    assert sorted(status["role"] for status in last) == ["jobmanager", "taskmanager"]
    assert {status["appId"] for status in last} == {f"scoring-{run.example.process.pid}"}
    assert [status["warnings"] for status in last] == [[], []]
    assert [key for status in last for key in status["off"] if key.startswith("flink")] == []


def test_the_script_reports_and_leaves_nothing_behind(run):
    assert run.example.process.returncode == 0, run.example.output
    assert re.search(rf"BACK-PRESSURED.*\n(.*\n)*.*{SOURCE}", run.example.output)
    assert not run.left_running
    assert list(run.example.scratch.iterdir()) == []


QUERY = """
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.*;

public class Query {
    public static void main(String[] args) {
        Configuration settings = new Configuration();
        for (String key : args)
            settings.setString(key, "127.0.0.1");
        TableEnvironment tables = TableEnvironment.create(settings);
        TableResult result = tables.executeSql("SELECT UPPER(c) FROM (VALUES 'card-4111') AS t(c)");
        result.collect().forEachRemaining(row -> {});
        System.out.println("job=" + result.getJobClient().get().getJobID());
        System.exit(0);
    }
}
"""


def test_a_sql_querys_job_is_named_without_its_text(java, fresh_collector, tmp_path):
    (tmp_path / "Query.java").write_text(QUERY)
    flags = ["-cp", f"{FLINK}/lib/*", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={tmp_path}"]
    flags.append("--add-opens=java.base/java.util=ALL-UNNAMED")
    options = f"collector={fresh_collector.url}"
    hosts = [
        "rest.bind-address",
        "jobmanager.bind-host",
        "taskmanager.bind-host",
        "taskmanager.host",
    ]
    result = java.run(
        str(tmp_path / "Query.java"), *hosts, options=options, jvm_flags=flags, timeout=300
    )
    job_id = re.search(r"^job=(\w+)", result.stdout, re.M)[1]
    assert {task["job"] for task in fresh_collector.records("FlinkTask")} == {
        f"SELECT [{job_id[:8]}]"
    }
    assert "card-4111" not in str(fresh_collector.records()).lower()


def test_the_client_takes_the_recipes_action(jdk, tmp_path):
    recipes = (ROOT / "docs/flink.md").read_text()
    actions = dict(re.findall(r"^\| Flink (\d) \| `action=(\S+)`", recipes, re.M))
    assert actions.keys() == {"1", "2"}
    assert set(re.findall(r"bin/flink (\S+) -t", recipes)) == {'"$action"'}
    (jar,) = FLINK.glob("lib/flink-dist-*.jar")
    action = actions[jar.name.removeprefix("flink-dist-")[0]]
    environment = os.environ | {"JAVA_HOME": str(jdk.home), "FLINK_LOG_DIR": str(tmp_path)}
    command = [FLINK / "bin/flink", action, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    targets = rf'For the "{action}" action the currently available targets are: [^.]*'
    assert re.search(f'{targets}"kubernetes-application"', " ".join(done.stdout.split()))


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
