"""One run of an application against another, and the scales of a diff."""

import json
import re

import pytest

from support.collector import jvmpulse
from support.records import START, encode_stacks, record
from support.spark_runs import SECOND, Run
from support.wire import lines, send

SCAN = ["Scan parquet", "Filter", "Exchange"]
JOIN = ["Sort", "SortMergeJoin", "HashAggregate", "Project", "Exchange"]
SUM = ["HashAggregate"]


def stage(description=None, site=None, operators=None, tasks=None):
    fields = {
        "description": description,
        "callSite": site,
        "operators": operators,
        "taskCount": tasks,
    }
    return {key: value for key, value in fields.items() if value is not None}


def at(line, operators=None, description=None, tasks=None):
    return stage(description, f"count at Job.java:{line}", operators, tasks)


UUIDS = ["0e0a9c1c-55ab-4d0c-abcd-27d1f0b2a111", "f3b2d7aa-0c1d-49ee-8f30-aa0c5e6d7c02"]

# The stages of an earlier run, those of a later one, and for each of these the earlier one's index.
CASES = {
    "dates and ids in descriptions": (
        [
            at(1, SUM, each)
            for each in ("load 2026-01-30", "mail Fri Jan 30", f"id = {UUIDS[0]} batch = 9")
        ],
        [
            at(1, SUM, each)
            for each in (f"id = {UUIDS[1]} batch = 10", "mail Sun Feb 1", "load 2026-01-31")
        ],
        [2, 1, 0],
    ),
    "numbered steps are different stages": (
        [at(1, SUM, "step 1"), at(1, SUM, "step 2")],
        [at(1, SUM, "step 2"), at(1, SUM, "step 3")],
        [1, None],
    ),
    "lines that moved onto each other": ([at(10), at(11)], [at(11), at(12)], [0, 1]),
    "calls in another order": ([at(10), at(20)], [at(20), at(10)], [1, 0]),
    "a stage added between two": ([at(10), at(20)], [at(10), at(15), at(20)], [0, None, 1]),
    "moved and added, so it cannot be told": (
        [at(10), at(20)],
        [at(11), at(16), at(21)],
        [None] * 3,
    ),
    "a moved loop that ran once more": ([at(10)] * 2, [at(12)] * 3, [0, 1, None]),
    "inputs submitted in the other order": (
        [at(5, SCAN, tasks=200), at(5, SCAN, tasks=3), at(5, JOIN)],
        [at(5, SCAN, tasks=3), at(5, SCAN, tasks=200), at(5, JOIN)],
        [1, 0, 2],
    ),
    "inputs that grew": (
        [at(5, SCAN, tasks=8), at(5, SCAN, tasks=4)],
        [at(5, SCAN, tasks=4), at(5, SCAN, tasks=16)],
        [0, 1],
    ),
    "another plan, beside a stage that is new": (
        [at(5, SCAN), at(5, JOIN)],
        [
            at(5, ["Window", "Project", "Exchange"]),
            at(5, ["Sort", "ShuffledHashJoin", "HashAggregate"]),
        ],
        [None, 1],
    ),
    "a script in a new folder": (
        [stage(None, "collect at /tmp/spark-1a/job.py:7")],
        [stage(None, "collect at /tmp/spark-9f/job.py:7")],
        [0],
    ),
    "code that moved to another file": (
        [stage("sum", "count at A.java:1", SUM)],
        [stage("sum", "save at B.java:9", SUM)],
        [0],
    ),
    "no agent in the earlier driver": (
        [stage("load"), stage("load"), stage("sum"), stage("mail")],
        [at(9, SCAN, "load"), at(3, JOIN, "load"), at(20, SUM, "mail"), at(21, SCAN, "mail")],
        [0, 1, None, None],
    ),
    "a description that is new": ([at(5, SUM)], [at(6, SUM, "sum")], [0]),
    "no names at all": ([stage()] * 2, [stage()] * 2, [None, None]),
}


def run_of(app_id, hour, stages, first):
    run = Run(app_id, hour=hour)
    for number, fields in enumerate(stages, first):
        run.samples(number, {"work": 1})
        run.tasks(number, [100], **{key: fields[key] for key in fields.keys() & {"description"}})
        if "callSite" in fields:
            run.stage(number, **fields)
    return run.records


def piped(records, *flags):
    done = jvmpulse("application", "-", "--format=json", *flags, input=lines(records).decode())
    return json.loads(done.stdout)


@pytest.mark.parametrize("case", CASES)
def test_stages_are_matched_by_their_names(case):
    before, after, expected = CASES[case]
    reply = piped(run_of("old", 0, before, 0) + run_of("new", 1, after, 1), "--base-previous")
    found = {
        int(row["name"]) - 1: row["base"] and int(row["base"]["name"]) for row in reply["rows"]
    }
    assert found == dict(enumerate(expected))
    assert {int(row["name"]) for row in reply["baseOnly"]} == set(range(len(before))) - set(
        expected
    )


def test_equal_ids_are_no_evidence_and_the_reply_says_what_is_lacking():
    records = run_of("old", 0, [stage()], 0) + run_of("new", 1, [at(5)], 0)
    reply = piped(records, "--base-previous")
    assert reply["rows"][0]["base"] is None
    assert re.search("1 of the baseline's stages unmatched: .* driver", reply["missing"][-1])


def test_a_filter_does_not_change_which_stages_match():
    records = run_of("old", 0, [at(5)] * 3, 0) + run_of("new", 1, [at(5)] * 3, 10)
    reply = piped(records, "--base-previous", "--where=stage=12")
    assert [(row["base"]["name"], row["matchedBy"]) for row in reply["rows"]] == [
        ("2", ["callSite", "order"])
    ]
    assert reply["baseOnly"] == []


def nightly(app_id, hour, first, parse_seconds, service="etl"):
    """The scan costs most in each run. The join is where they differ."""
    run = Run(app_id, service, hour)
    run.stage(first, **at(30 + hour, SCAN, "scan"))
    run.samples(first, {"Reader.read": 50})
    run.stage(first + 1, **at(40 + hour, JOIN, "join"))
    run.samples(first + 1, {"Join.probe": 9, "Udf.parse": parse_seconds})
    run.samples(first + 1, {"Join.probe": 1}, "2")
    run.tasks(first + 1, [1000 * parse_seconds], spillBytes=parse_seconds * 2**20)
    return run


def flink_window(seq, offset, operator, seconds):
    stacks = [(["map"], seconds * SECOND, {"job": "clicks", "operator": operator, "subtask": "0"})]
    return record("flink", seq, "Profile", offset, kind="cpu", **encode_stacks(stacks))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    runs = [nightly("mon", 0, 0, 1), nightly("tue", 1, 4, 2), nightly("wed", 3, 7, 8)]
    runs.append(nightly("decoy", 2, 0, 5, "other"))
    runs[1].stage(9, **at(90, SUM, "dropped"))
    runs[1].samples(9, {"Old.work": 3})
    runs[2].stage(12, **at(70, SUM, "added"))
    runs[2].samples(12, {"New.work": 1})
    flink = [flink_window(1, 0, "Calc[3]", 1), flink_window(2, 60_000, "Calc[8]", 4)]
    path = tmp_path_factory.mktemp("runs") / "all.jsonl"
    path.write_bytes(lines([each for run in runs for each in run.records] + flink))
    return path


@pytest.fixture(scope="module")
def ask(collector, recording):
    """Runs a command on the file and on the collector, which must agree."""
    jvmpulse("import", recording, "--to", collector.url)

    def run(command, *flags):
        local, remote = (jvmpulse(command, at, *flags) for at in (recording, collector.url))
        assert local.stdout.replace(str(recording), collector.url) == remote.stdout
        assert local.stderr == remote.stderr == ""
        return json.loads(local.stdout) if local.stdout.startswith("{") else local.stdout

    return run


def compared(ask, *flags):
    return ask("application", "--format=json", *flags)


def test_the_previous_run_is_the_latest_earlier_one_of_the_service(ask, collector):
    reply = compared(ask, "--where=service=etl", "--base-previous")
    assert reply == json.loads(
        collector.get("/v1/application?where=service=etl&base-previous=true")
    )
    assert (reply["applications"][0]["appId"], reply["base"]["appId"]) == ("wed", "tue")
    pairs = [(row["name"], row["base"] and row["base"]["name"]) for row in reply["rows"]]
    assert pairs == [("8", "5"), ("12", None), ("7", "4")]
    assert (reply["rows"][0]["cpu"], reply["rows"][0]["base"]["cpu"]) == (18 * SECOND, 12 * SECOND)
    assert [row["description"] for row in reply["baseOnly"]] == ["dropped"]
    assert compared(ask, "--where=appId=tue", "--base-previous")["base"]["appId"] == "mon"
    assert "base" not in compared(ask, "--where=appId=tue")


def test_filters_choose_any_baseline(ask):
    for name in ("mon", "decoy"):
        reply = compared(ask, "--where=appId=wed", f"--base-where=appId={name}")
        assert (reply["base"]["appId"], reply["rows"][0]["base"]["name"]) == (name, "1")
    sides = ["--where=appId=wed", "--where=executor=2", "--base-where=appId=wed"]
    (row,) = compared(ask, *sides, "--base-where=executor=1")["rows"]
    assert (row["cpu"], row["base"]["cpu"], row["matchedBy"][0]) == (SECOND, 17 * SECOND, "id")


def test_without_a_baseline_the_reply_says_why(ask):
    for flag, reason in (("previous", "no earlier application"), ("where=appId=x", "select no")):
        reply = compared(ask, "--where=appId=mon", f"--base-{flag}")
        assert (reply["base"], reply["baseOnly"], reply["rows"][0]["base"]) == (None, [], None)
        assert reason in reply["missing"][-1]
        assert "nothing to compare with" in ask(
            "application", "--where=appId=mon", f"--base-{flag}"
        )


def test_the_text_names_the_stage_and_the_method_that_grew(ask, recording):
    table = ask("application", "--where=service=etl", "--base-previous")
    assert table.startswith("appId=wed against appId=tue")
    first = r"WHAT\n8 +5 +12.00 s +18.00 s +\+6.00 s +2.00 s -> 8.00 s +2.00 MiB -> 8.00 MiB +join"
    assert re.search(first, table)
    assert re.search(r"^12 +- +- +1.00 s +\+1.00 s .* added", table, re.M)
    assert re.search(r"^- +9 +3.00 s +- +-3.00 s .* dropped", table, re.M)
    assert re.search(r"FRAME\n *2.00 s +8.00 s +\+6.00 s +Udf.parse\n\n", table)
    command = re.search(r"jvmpulse diff (.*\\\n.*)", table)[1].replace("\\\n", "").split()
    assert command[0] == str(recording)
    assert re.search(r"FRAME\n *2.00 s +8.00 s +\+6.00 s .* Udf.parse\n", ask("diff", *command[1:]))


def test_a_flink_job_is_compared_with_an_earlier_time(ask):
    sides = ["--where=service=flink", "--from", START + 60_000, "--base-to", START + 60_000]
    (row,) = compared(ask, *sides)["rows"]
    assert (row["name"], row["base"]["name"], row["base"]["cpu"]) == ("Calc[8]", "Calc[3]", SECOND)
    assert " --scale time " in ask("application", *sides)


def generated(number, operators):
    return f"GeneratedClass$GeneratedIteratorForCodegenStage{number}.processNext{operators}"


def test_generated_classes_are_compared_by_their_operators_and_not_their_numbers(tmp_path):
    """Only the join has grown. Of the two scans, one has no sample in the later run."""
    before = [(3, " [Sort]", 1), (4, " [Sort]", 5), (5, " [Join]", 2), (1, " [Scan]", 1)]
    after = [(4, " [Sort]", 1), (5, " [Sort]", 5), (6, " [Join]", 4), (2, " [Scan]", 3)]
    runs = [Run("old"), Run("new", hour=1)]
    for run, frames in zip(runs, ([*before, (2, " [Scan]", 3)], after), strict=True):
        run.stage(0, **at(1, JOIN))
        run.samples(0, {generated(number, names): time for number, names, time in frames})
    path = tmp_path / "both.jsonl"
    path.write_bytes(lines(runs[0].records + runs[1].records))
    sides = ["diff", path, "--where=appId=new", "--base-where=appId=old", "--scale=none"]
    join = generated(6, " [Join]")
    for focus, others in ([], {generated(1, " [Scan]"): -1}), (["Task.run", join], {}):
        reply = json.loads(
            jvmpulse(*sides, "--format=frames", *(f"--focus={each}" for each in focus)).stdout
        )
        changes = {
            each["name"]: (each["self"] - each["baseSelf"]) / SECOND for each in reply["frames"]
        }
        assert {name: change for name, change in changes.items() if change} == {join: 2} | others
    table = jvmpulse("application", path, "--base-previous").stdout
    assert re.search(rf"FRAME\n *2.00 s +4.00 s +\+2.00 s +{re.escape(join)}\n\n", table)


@pytest.fixture(scope="module")
def rates(collector):
    """The baseline's processes ran for 40 s in all, with a gap. The selection's ran for 10 s."""

    def window(process, seq, offset, seconds):
        stacks = [(["main", name], time * SECOND, {}) for name, time in seconds.items()]
        fields = {"kind": "cpu", "service": process[:3], **encode_stacks(stacks)}
        return record(process, seq, "Profile", offset, **fields)

    times = [("old1", 0), ("old1", 10_000), ("old2", 10_000), ("old3", 100_000), ("old3", 110_000)]
    old = [window(name, seq, at, {"a": 4, "b": 4}) for seq, (name, at) in enumerate(times)]
    collector.post([*old, window("new", 1, 200_000, {"a": 5, "b": 15})])
    return ["diff", collector.url, "--where=service=new", "--base-where=service=old"]


@pytest.mark.parametrize(
    ("scale", "base", "first_row"),
    [
        ("total", 10, "50.0% 25.0% -25.0 50.0% 25.0% -25.0 a"),
        ("time", 5, "500.00 ms 1.50 s +1.00 s 500.00 ms 1.50 s +1.00 s b"),
        ("none", 20, "20.00 s 5.00 s -15.00 s 20.00 s 5.00 s -15.00 s a"),
    ],
)
def test_the_scale_of_a_diff(rates, scale, base, first_row):
    def diff(form):
        return jvmpulse(*rates, "--scale", scale, "--format", form).stdout

    tree, frames = json.loads(diff("tree")), json.loads(diff("frames"))
    leaves = tree["data"]["children"][0]["children"]
    assert [(leaf["value"] / SECOND, leaf["base"] / SECOND) for leaf in leaves] == [
        (5, base),
        (15, base),
    ]
    assert frames["frames"][0]["baseSelf"] == base * SECOND
    assert tree["baseTotal"] == frames["baseTotal"] == 40 * SECOND
    assert frames.get("baseDurationMs") == (40_000 if scale == "time" else None)
    assert " ".join(diff("top").splitlines()[1].split()) == first_row


def test_a_rate_is_of_the_selected_range(rates):
    done = jvmpulse(*rates, "--scale=time", "--format=frames", "--base-to", START + 10_000)
    assert json.loads(done.stdout)["frames"][0]["baseSelf"] == 4 * SECOND


def test_what_has_no_rate_is_refused(collector, tmp_path):
    stacks = tmp_path / "stacks.txt"
    stacks.write_text("a;b 3\n")
    done = jvmpulse("diff", stacks, stacks, "--scale=time", check=False)
    assert (done.returncode, "collapsed stacks have no times" in done.stderr) == (1, True)
    assert jvmpulse("diff", stacks, stacks, "--scale=none").stdout.split()[7:10] == ["0", "0", "0"]
    for query, reason in (("scale=time&kind=live", b"no rate"), ("scale=calls", b"use one of")):
        reply = send(collector, "GET", f"/v1/diff?{query}")
        assert (reply.status, reason in reply.body) == (400, True)
