"""The cause of back pressure, from records of jobs whose every subtask has a known time."""

import itertools
import json

import pytest

from support.collector import jvmpulse
from support.wire import note, now_millis

MINUTE = 60_000
START = (now_millis() // MINUTE - 30) * MINUTE
SEQUENCE = itertools.count(1)
STATES = {
    "cpu": {"state": "RUNNABLE"},
    "other": {"state": "IO_WAIT", "wait": "other"},
    "blocked": {"state": "WAITING", "wait": "backPressured"},
    "idle": {"state": "WAITING", "wait": "idle"},
}
# A subtask's time, in hundredths of a window. It is idle for the rest.
BLOCKED, BUSY, WAITING, IDLE = {"blocked": 95, "cpu": 5}, {"cpu": 99}, {"other": 99}, {"cpu": 2}

# For each job: its edges, each operator's subtasks, and what each cause holds up.
JOBS = {
    "a chain": (
        "ab bc cd",
        {"a": [BLOCKED], "b": [BLOCKED], "c": [BUSY], "d": [IDLE]},
        {"c": "ba"},
    ),
    "a slow sink": ("ab bc", {"a": [BLOCKED], "b": [BLOCKED], "c": [WAITING]}, {"c": "ba"}),
    "a hot key": ("ab", {"a": [BLOCKED] * 2, "b": [IDLE] * 7 + [BUSY]}, {"b": "a"}),
    "busy after the cause": ("ab bc", {"a": [BLOCKED], "b": [BUSY], "c": [BUSY]}, {"b": "a"}),
    "busy but back-pressured": (
        "ab bc",
        {"a": [BLOCKED], "b": [{"cpu": 75, "blocked": 25}], "c": [BUSY]},
        {"c": "ba"},
    ),
    "a sibling that keeps up": (
        "ab ac",
        {"a": [{"blocked": 50, "cpu": 50}], "b": [{"cpu": 80}], "c": [WAITING]},
        {"c": "a"},
    ),
    "a sibling of a back-pressured one": (
        "ab ac cd",
        {"a": [{"blocked": 50, "cpu": 50}], "b": [{"cpu": 80}], "c": [BLOCKED], "d": [BUSY]},
        {"d": "ca"},
    ),
    "a branch of its own": (
        "ab cd",
        {"a": [BLOCKED], "b": [BUSY], "c": [IDLE], "d": [BUSY]},
        {"b": "a"},
    ),
    "two causes": (
        "ab cd",
        {"a": [BLOCKED], "b": [BUSY], "c": [BLOCKED], "d": [WAITING]},
        {"b": "a", "d": "c"},
    ),
    "a join": ("ac bc", {"a": [BLOCKED], "b": [IDLE], "c": [BUSY]}, {"c": "a"}),
    "a circle": ("ab ba bc", {"a": [BLOCKED], "b": [BLOCKED], "c": [BUSY]}, {"c": "ba"}),
    "no back pressure": ("ab", {"a": [{"blocked": 5, "cpu": 10}], "b": [BUSY]}, {}),
    "a slow network": ("ab", {"a": [BLOCKED], "b": [{"cpu": 72}]}, {}),
    "a reader without samples": ("ab ac", {"a": [BLOCKED], "b": [{"cpu": 85}]}, {}),
    "too few samples": ("ab", {"a": [{"blocked": 3, "idle": 0}], "b": [BUSY]}, {}),
    "an old agent": ("", {"a": [BLOCKED], "b": [BUSY]}, {}),
}


def record(record_type, start, app="session", **fields):
    times = {"startMillis": start, "epochMillis": start + 10_000}
    identity = {"appId": app, "service": "flink", "role": "taskmanager"}
    return note(next(SEQUENCE), f"tm-{app}", type=record_type, **times, **identity, **fields)


def wall_profile(job, operators, start):
    samples = [
        ({"thread": "Flink task", "job": job, "operator": name, "subtask": str(i)} | STATES[key], n)
        for name, subtasks in operators.items()
        for i, time in enumerate(subtasks)
        for key, n in ({"idle": 100 - sum(time.values())} | time).items()
        if n
    ]
    return record(
        "Profile",
        start,
        kind="wall",
        encoding=1,
        frames=["Task.run"],
        frameTypes="j",
        labelSets=[labels for labels, _ in samples],
        nodes="1 0 0",
        samples=" ".join(f"1 {i} {n * 10**8} {n}" for i, (_, n) in enumerate(samples)),
    )


def graph(job, edges, **fields):
    """A data set is named for its edge, so different jobs have the same ids."""
    return [
        record(
            "FlinkTask",
            START,
            job=job,
            jobId=f"id of {job}",
            operator=name,
            vertexId=name,
            reads=[edge for edge in edges.split() if edge[1] == name],
            writes=[edge for edge in edges.split() if edge[0] == name],
            **fields,
        )
        for name in sorted(set(edges) - {" "})
    ]


@pytest.fixture(scope="module")
def causes(collector, tmp_path_factory):
    """Asks the file and the collector, which must agree."""
    records = []
    for job, (edges, operators, _) in JOBS.items():
        records += [*graph(job, edges), wall_profile(job, operators, START + 40_000)]
    # Neither another cluster's graph nor a malformed record gives the old agent's job an edge.
    records += graph("an old agent", "ab", app="another")
    for broken in (
        {"reads": "ab", "writes": {"ab": 1}},
        {"reads": [1, None, ["ab"]]},
        {"jobId": 7},
    ):
        records += [task | broken | {"vertexId": "x"} for task in graph("an old agent", "ac")]
    path = tmp_path_factory.mktemp("flink") / "session.ndjson"
    path.write_text("".join(f"{json.dumps(each)}\n" for each in records))
    jvmpulse("import", path, "--to", collector.url)

    def ask(*flags):
        local, remote = (
            json.loads(jvmpulse("application", at, "--format", "json", *flags).stdout)["rows"]
            for at in (path, collector.url)
        )
        assert local == remote
        found = {row["job"]: {} for row in local}
        for row in local:
            if row["holdsUp"]:
                found[row["job"]][row["name"]] = "".join(row["holdsUp"])
        return found

    return ask


def test_the_cause_is_named_and_no_decoy(causes):
    assert causes() == {job: expected for job, (_, _, expected) in JOBS.items()}


def test_a_short_range_of_one_job_has_the_graph(causes):
    span = ["--from", START + 30_000, "--to", START + 50_000]
    assert causes(*span, "--where", "job=a chain") == {"a chain": {"c": "ba"}}


def test_hiding_the_cause_does_not_blame_its_sibling(causes):
    job = "a sibling that keeps up"
    assert causes("--where", f"job={job}", "--where", "operator!=c") == {job: {}}
