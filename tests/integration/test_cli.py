"""The query commands, on records whose answers are known."""

import csv
import gzip
import json
import math
import time
from collections import Counter

import pytest

from support.collector import jvmpulse
from support.records import NASTY, START, record


def profile(process, seq, kind, offset=0, thread="main", **fields):
    """main;work;work weighs 70 on the CPU, and main;read 30 off it."""
    label_sets = [{"thread": thread, "state": "RUNNABLE"}, {"thread": "io", "state": "IO_WAIT"}]
    return record(
        process,
        seq,
        "Profile",
        offset,
        kind=kind,
        encoding=1,
        frames=["main", "work", "read"],
        frameTypes="jjn",
        labelSets=label_sets,
        nodes="1 0 5 1 1 6 1 1 7 3 2 0",
        samples="3 0 70 7 4 1 30 1",
        **fields,
    )


def latency(process, seq, offset, millis, name="get"):
    nanos = [value * 1_000_000 for value in millis]
    buckets = Counter(math.ceil(math.log2(value) * 8) - 1 for value in nanos)
    counts = [buckets[index] for index in range(min(buckets), max(buckets) + 1)]
    histogram = {"scale": 3, "zeroCount": 0, "offset": min(buckets), "bucketCounts": counts}
    return record(
        process,
        seq,
        "MethodLatency",
        offset,
        className="Dao",
        methodName=name,
        count=len(nanos),
        thrown=1,
        sumNanos=sum(nanos),
        minNanos=min(nanos),
        maxNanos=max(nanos),
        histogram=histogram,
    )


RECORDS = [
    profile("a", 1, "cpu"),
    profile("a", 2, "wall"),
    profile("a", 3, "lock", thread=NASTY),
    latency("a", 4, 0, range(1, 51)),
    record("a", 5, "AgentStatus", final=True),
    profile("b", 1, "cpu", 10_000, labels={"zone": "x"}),
    latency("b", 2, 50_000, range(51, 101)),
    latency("b", 3, 60_000, [5], NASTY),
    record("b", 4, "Future", 60_000, text=NASTY, reals=[0.1, 0.1 + 0.2, 2.0, -1e300]),
]
LINES = "".join(f"{json.dumps(each)}\n" for each in RECORDS).encode()
BOTH = "main;read 60\nmain;work;work 140\n"
ONE = "main;read 30\nmain;work;work 70\n"


@pytest.fixture(scope="module", params=["file", "url"])
def source(request, tmp_path_factory):
    if request.param == "url":
        collector = request.getfixturevalue("collector")
        collector.post(RECORDS)
        return collector.url
    path = tmp_path_factory.mktemp("cli") / "run.jsonl"
    path.write_bytes(LINES)
    return path


def collapsed(*args, **how):
    return jvmpulse("profile", "--format", "collapsed", *args, **how)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", BOTH),
        ("--where service=a", ONE),
        ("--where service=a --where service=b", BOTH),
        ("--where label.zone=x --where thread=io", "main;read 30\n"),
        (f"--from {START + 10_000}", ONE),
        (f"--from 1h --to {START + 10_000}", ONE),
        (time.strftime("--to %Y-%m-%dT%H:%M:00.001+02:00", time.gmtime(START // 1000 + 7200)), ONE),
        ("--kind wall --state on_cpu", "main;work;work 70\n"),
        ("--kind wall --state off_cpu", "main;read 30\n"),
        ("--depth 2", "main;read 60\nwork;work 140\n"),
        ("--lines --value=samples", "main:5;read 2\nmain:5;work:6;work:7 14\n"),
        (
            "--by label.zone --where thread=io --depth 1",
            "[label.zone=];read 30\n[label.zone=x];read 30\n",
        ),
        ("--where service!=b", ONE),
        ("--where service=a --where service=b --where label.zone!=x", ONE),
        ("--where thread!=main --where thread!=other", "main;read 60\n"),
        ("--reverse", "read;main 60\nwork;work;main 140\n"),
        ("--reverse --by host --focus [host=box] --focus read", "[host=box];read;main 60\n"),
        ("--lines --focus main:5 --focus work:6", "main:5;work:6;work:7 140\n"),
        ("--search REA", "main;read 60\n"),
        ("--trim 30", BOTH),
        ("--trim 30.1", "main 60\nmain;work;work 140\n"),
    ],
)
def test_profile_flags(source, flags, expected):
    assert collapsed(source, *flags.split()).stdout == expected


def test_top_counts_recursion_once(source):
    rows = [" ".join(line.split()) for line in jvmpulse("profile", source).stdout.splitlines()]
    assert rows[1:] == [
        "140 ns 70.0% 140 ns 70.0% work",
        "60 ns 30.0% 60 ns 30.0% read",
        "0 ns 0.0% 200 ns 100.0% main",
    ]


def test_tree_reports_what_it_trims(source):
    tree = json.loads(jvmpulse("profile", source, "--format=tree", "--trim=50").stdout)
    assert (tree["total"], tree["trimmed"], tree["unit"]) == (200, 60, "nanoseconds")
    assert tree["endTimestamp"] == START + 70_000
    (main,) = tree["data"]["children"]
    assert (main["value"], main["type"]) == (200, "java")
    assert [child["name"] for child in main["children"]] == ["work"]


def test_methods_merge_by_minute(source):
    first, second = json.loads(jvmpulse("methods", source, "--format", "json").stdout)
    exact = [first[key] for key in ("startMillis", "count", "thrown", "sumMs", "minMs", "maxMs")]
    assert exact == [START, 100, 2, 5050, 1, 100]
    assert [first[f"p{p}Ms"] for p in (50, 90, 99)] == pytest.approx([50, 90, 99], rel=0.05)
    assert (second["startMillis"], second["methodName"], second["p99Ms"]) == (
        START + 60_000,
        NASTY,
        5,
    )
    rows = list(csv.DictReader(jvmpulse("methods", source, "--format=csv").stdout.splitlines()))
    assert rows[1]["methodName"] == '\'=<b>"a;b",__[2J_'


def test_an_unknown_period_is_refused(source):
    done = jvmpulse("methods", source, "--per", "hour", check=False)
    assert (done.returncode, "minute, total" in done.stderr) == (2, True), done.stderr


def test_methods_split_by_a_key(source):
    flags = ["--per=total", "--by=label.zone", "--format"]
    rows = json.loads(jvmpulse("methods", source, *flags, "json").stdout)
    assert [(row["methodName"], row["by"], row["count"], row["maxMs"]) for row in rows] == [
        (NASTY, "", 1, 5),
        ("get", "", 100, 100),
    ]
    flags[1] = "--by=process"
    rows = list(csv.DictReader(jvmpulse("methods", source, *flags, "csv").stdout.splitlines()))
    assert [(row["by"], float(row["maxMs"])) for row in rows] == [("b", 5), ("a", 50), ("b", 100)]


def test_processes(source):
    found = json.loads(jvmpulse("processes", source, "--format", "json").stdout)
    assert [(p["service"], p["status"]) for p in found] == [("a", "exited"), ("b", "vanished")]
    assert (found[1]["firstMillis"], found[1]["lastMillis"]) == (START + 10_000, START + 70_000)
    assert jvmpulse("processes", source).stdout.splitlines()[1].split()[:4] == [
        "a",
        "box",
        "-",
        "exited",
    ]


def test_unknown_records_are_kept(source):
    assert json.loads(jvmpulse("records", source, "--type", "Future").stdout) == RECORDS[-1]


@pytest.mark.parametrize(
    "call",
    [
        "methods",
        "records",
        *(
            f"profile --kind lock --by thread --format {name}"
            for name in ("top", "collapsed", "tree")
        ),
    ],
)
def test_control_characters_are_never_raw(source, call):
    out = jvmpulse(*call.split(), source).stdout
    assert "[2J" in out
    assert all(line.isprintable() and not line.startswith("_[2J") for line in out.split("\n"))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("profile --where service=c", "no process has service=c; values seen: "),
        ("profile --from 1m", "nothing in that time range"),
        ("profile --kind alloc", "no alloc samples"),
        ("profile --where thread=x", "no cpu samples match thread=x"),
        ("profile --focus work", "no stack starts with the frames of --focus"),
        ("profile --format collapsed --search sleep", 'no frame contains "sleep"'),
        ("profile --search sleep", 'no frame contains "sleep"'),
        ("timeline --kind alloc", "no alloc samples"),
        ("labels --where service=c", "no process has service=c"),
        ("records --type Profil", "use one of: Profile"),
    ],
)
def test_an_empty_result_says_why(source, call, reason):
    done = jvmpulse(*call.split(), source)
    assert done.stdout == ""
    assert reason in done.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("profil", "processes, profile"),
        ("profile", "name a SOURCE"),
        ("profile f --kind heap", "cpu, wall, lock, alloc"),
        ("profile f --format csv", "top, collapsed, tree"),
        ("profile f --where hots=a", "service, host, process"),
        ("profile f --by label.", "label.KEY"),
        ("profile f --state on_cpu", "--kind wall"),
        ("profile f --trim nan", "0 to 100"),
        ("profile f --depth", "needs a value"),
        ("profile f --from 2026-02-30T00:00:00Z", "is not a time"),
        ("methods f --where thread=a", "only profile"),
        ("methods f --by thread", "only profile"),
        ("profile f --sort change", "self, total, name"),
        ("profile f --limit 0", "whole number from 1"),
        ("profile f --format stacks --reverse", "takes no --by, --reverse or --focus"),
        ("diff f g h", "at most one BASELINE_SOURCE"),
        ("diff -", "only one side"),
        ("diff f --base-from 1m --base-to 1h", "later than --base-to"),
        ("methods f --kind cpu", "format, where, from, to"),
    ],
)
def test_wrong_calls(call, message):
    done = jvmpulse(*call.split(), check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_repeats_count_once_however_the_files_were_saved(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(LINES[:99]) + gzip.compress(LINES[99:]))
    (tmp_path / "b").write_bytes(b"\xef\xbb\xbf" + LINES.replace(b"\n", b" \r\n\r\n"))
    done = collapsed("a.gz", "b", "-", cwd=tmp_path, input=LINES.decode())
    assert (done.stdout, done.stderr) == (BOTH, "")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_off_file_reads_up_to_the_cut(tmp_path, pack):
    (tmp_path / "cut").write_bytes(pack(LINES)[:-20])
    done = collapsed(tmp_path / "cut")
    assert done.stdout == BOTH
    assert "cut off" in done.stderr


def test_a_bad_line_is_named_and_the_rest_is_read():
    done = collapsed("-", input=LINES.decode().replace("3 0 70", "9 0 70", 1), check=False)
    assert (done.returncode, done.stdout) == (1, ONE)
    assert "line 1: profile sample 0 has no such node" in done.stderr


def test_collapsed_input():
    deep = ";".join(["f"] * 5000)
    text = f"\ufeffa; b c  2\r\n\r\n{deep} 1\na;b c\t3"
    assert collapsed("-", input=text).stdout == f"a;b c 5\n{deep} 1\n"
    assert collapsed("-", "--depth=1", input=text).stdout == "b c 5\nf 1\n"
    assert "line 2: expected" in collapsed("-", input="a 1\nb\n", check=False).stderr


def test_output_survives_a_failed_query(source, tmp_path):
    out = tmp_path / "out"
    assert collapsed(source, "--output", out).stdout == ""
    assert collapsed(tmp_path / "missing", "--output", out, check=False).returncode == 1
    assert collapsed(out, "--output", out, check=False).returncode == 2
    assert out.read_text() == BOTH
