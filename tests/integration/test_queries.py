"""Frames, stacks, diff, timeline and labels, on records whose answers are known."""

import json

import pytest

from support.collector import jvmpulse
from support.records import NASTY, START, encode_stacks, record

BUSY = {"thread": "main", "state": "RUNNABLE"}
OLD = {"main parse": 100, "main query read": 200, "main log": 100}
NEW = {"main parse": 500, "main query read": 200, "main query query": 60, "main cache read": 40}
WALL = [
    (["run", "a", "spin"], 30, BUSY),
    (["other", "a", "spin"], 20, {"thread": "worker", "state": "RUNNABLE"}),
    (["run", "b", "enter"], 10, {"thread": "worker", "state": "BLOCKED"}),
    (["run", "c", NASTY], 10, {"thread": NASTY, "state": "RUNNABLE"}),
    (["run", "d", "rare"], 5, BUSY),
    (["run", "park"], 900, {"thread": "pool", "state": "WAITING"}),
    (["run", "sleep"], 900, {"thread": "timer", "state": "TIMED_WAITING"}),
    (["run", "accept"], 900, {"thread": "server", "state": "IO_WAIT"}),
]


def profile(process, seq, kind, offset, stacks, **fields):
    if isinstance(stacks, dict):
        stacks = [(stack.split(), weight, BUSY) for stack, weight in stacks.items()]
    return record(process, seq, "Profile", offset, kind=kind, **encode_stacks(stacks), **fields)


RECORDS = [
    profile("old", 1, "cpu", 0, OLD, labels={"version": "9"}),
    profile("old", 2, "wall", 0, WALL),
    record("old", 3, "ProcessInfo", pid=77),
    profile("old", 4, "live", 0, {"main byte[]": 7}),
    profile("old", 5, "live", 4_000, {"main byte[]": 9}),
    profile("new", 1, "cpu", 30_000, NEW, labels={"version": "10"}),
    profile("new", 2, "wall", 30_000, [([f"f{i}" for i in range(12)], 3, BUSY)]),
    profile("new", 3, "live", 0, {"main byte[]": 100}),
    profile("new", 4, "alloc", -86_400_000, {"main byte[]": 1}),
    profile("new", 5, "alloc", 0, [(["f"], 1, {"task": str(i)}) for i in range(250)]),
]
AGAINST_THE_REST = ["--where=service=new", "--base-where=service!=new"]


def write(path, records):
    path.write_text("".join(f"{json.dumps(each)}\n" for each in records))
    return path


@pytest.fixture(scope="module", params=["file", "url"])
def source(request, tmp_path_factory):
    if request.param == "file":
        return write(tmp_path_factory.mktemp("queries") / "run.jsonl", RECORDS)
    collector = request.getfixturevalue("collector")
    collector.post(RECORDS)
    return collector.url


def ask(command, source, form, *flags):
    return json.loads(jvmpulse(command, source, "--format", form, *flags).stdout)


def columns(reply, *keys):
    return [tuple(frame[key] for key in keys) for frame in reply["frames"]]


def test_frames(source):
    reply = ask("profile", source, "frames", "--where=service=new")
    assert (reply["unit"], reply["total"], reply["count"]) == ("nanoseconds", 800, 5)
    assert columns(reply, "name", "self", "total", "path") == [
        ("parse", 500, 500, ["main", "parse"]),
        ("read", 240, 240, ["main", "query", "read"]),
        ("query", 60, 260, ["main", "query"]),
        ("main", 0, 800, ["main"]),
        ("cache", 0, 40, ["main", "cache"]),
    ]


@pytest.mark.parametrize(
    ("flags", "names", "count", "total"),
    [
        ("--sort total --limit 3", "main parse query", 5, 800),
        ("--sort name --search R --trim 90", "parse query read", 3, 800),
        ("--focus main --focus cache", "read cache main", 3, 40),
    ],
)
def test_choosing_frames(source, flags, names, count, total):
    flags = ["--where=service=new", *flags.split()]
    reply = ask("profile", source, "frames", *flags)
    assert [frame["name"] for frame in reply["frames"]] == names.split()
    assert (reply["count"], reply["total"]) == (count, total)
    rows = jvmpulse("profile", source, *flags).stdout.splitlines()[1:]
    assert [row.split()[-1] for row in rows] == names.split()


def test_stacks_leave_out_idle_threads_and_keep_ties(source):
    new, old = ask("profile", source, "stacks-json", "--kind=wall", "--depth=2", "--limit=2")
    assert new["stacks"] == [{"frames": ["f11", "f10"], "value": 3}]
    assert old == {
        "processUuid": "old",
        "service": "old",
        "host": "box",
        "pid": 77,
        "unit": "nanoseconds",
        "total": 75,
        "stacks": [
            {"frames": ["spin", "a"], "value": 50},
            {"frames": ["enter", "b"], "value": 10},
            {"frames": [NASTY, "c"], "value": 10},
        ],
    }


def test_stacks_show_waiting_threads_on_request(source):
    (old,) = ask("profile", source, "stacks-json", "--kind=wall", "--where=state=IO_WAIT")
    assert old["stacks"] == [{"frames": ["accept", "run"], "value": 900}]


def test_stacks_as_text_have_ten_frames(source):
    text = jvmpulse("profile", source, "--format=stacks", "--kind=wall").stdout
    frames = "".join(f"    f{i}\n" for i in range(11, 1, -1))
    assert text.startswith(
        f"new on box, process new: 3 ns\n\n  100.0%  3 ns\n{frames}\n"
        "old on box, pid 77, process old: 75 ns\n\n  40.0%  30 ns\n    spin\n    a\n    run\n"
    )


@pytest.mark.parametrize(
    "flags", [AGAINST_THE_REST, [f"--from={START + 1}", f"--base-to={START + 1}"]]
)
def test_diff_scales_the_baseline(source, flags):
    reply = ask("diff", source, "frames", *flags)
    assert (reply["total"], reply["baseTotal"]) == (800, 400)
    assert columns(reply, "name", "self", "baseSelf", "total", "baseTotal") == [
        ("parse", 500, 200, 500, 200),
        ("log", 0, 200, 0, 200),
        ("read", 240, 400, 240, 400),
        ("query", 60, 0, 260, 400),
        ("cache", 0, 0, 40, 0),
        ("main", 0, 0, 800, 800),
    ]


def test_diff_trims_by_both_sides(source):
    reply = ask("diff", source, "tree", *AGAINST_THE_REST, "--min-width=10", "--search=cache")
    assert [reply[key] for key in ("total", "baseTotal", "trimmed", "matched")] == [
        800,
        400,
        100,
        40,
    ]
    (main,) = reply["data"]["children"]
    assert [main[key] for key in ("value", "base", "trimmed", "hidden")] == [800, 800, 40, 40]
    children = [(node["name"], node["value"], node["base"]) for node in main["children"]]
    assert children == [("log", 0, 200), ("parse", 500, 200), ("query", 260, 400)]


def test_diff_zooms_into_a_frame_that_only_the_baseline_has(source):
    reply = ask("diff", source, "tree", *AGAINST_THE_REST, "--reverse", "--focus=log")
    (log,) = reply["data"]["children"]
    (main,) = log["children"]
    assert (main["name"], main["value"], main["base"]) == ("main", 0, 200)


def test_diff_says_when_the_baseline_is_empty(source):
    assert "the baseline has no cpu" in jvmpulse("diff", source, "--base-where=host=x").stderr


def test_diff_of_two_files(tmp_path):
    new = write(tmp_path / "new", [each for each in RECORDS if each["service"] == "new"])
    old = "".join(f"{stack.replace(' ', ';')} {weight}\n" for stack, weight in OLD.items())
    rows = jvmpulse("diff", new, "-", "--limit=2", input=old).stdout.splitlines()
    assert [" ".join(row.split()) for row in rows[1:]] == [
        "25.0% 62.5% +37.5 25.0% 62.5% +37.5 parse",
        "25.0% 0.0% -25.0 25.0% 0.0% -25.0 log",
    ]


@pytest.mark.parametrize(
    ("flags", "unit", "values"),
    [
        ("", "nanoseconds", [400, 0, 0, 800]),
        ("--value samples", "samples", [3, 0, 0, 4]),
        ("--kind wall --state off_cpu --where thread!=pool", "nanoseconds", [1810, 0, 0, 0]),
        ("--kind live", "bytes", [109]),
    ],
)
def test_timeline(source, flags, unit, values):
    points = [[START + 10_000 * i, value] for i, value in enumerate(values)]
    expected = {"unit": unit, "stepMillis": 10_000, "points": points}
    assert ask("timeline", source, "json", *flags.split()) == expected


def test_a_long_timeline_has_few_points(source):
    points = ask("timeline", source, "json", "--kind=alloc")["points"]
    assert 100 < len(points) <= 300
    assert (points[0][1], points[-1][1], sum(value for _, value in points)) == (1, 250, 251)


def test_labels(source):
    assert ask("labels", source, "json", "--kind=cpu") == {
        "host": ["box"],
        "label.version": ["9", "10"],
        "process": ["new", "old"],
        "service": ["new", "old"],
        "state": ["RUNNABLE"],
        "thread": ["main"],
    }
    blocked = ask("labels", source, "json", "--where=state=BLOCKED")
    assert (blocked["service"], blocked["thread"]) == (["old"], ["worker"])
    assert len(ask("labels", source, "json")["task"]) == 200


def test_a_name_with_special_characters_filters_and_focuses(source):
    flags = ["--kind=wall", "--by=thread", "--reverse", "--format=collapsed"]
    flags += [f"--where=thread={NASTY}", f"--focus=[thread={NASTY}]", f"--focus={NASTY}"]
    plain = '=<b>"a_b",__[2J_'
    assert jvmpulse("profile", source, *flags).stdout == f"[thread={plain}];{plain};c;run 10\n"


@pytest.mark.parametrize(
    "call",
    [
        *(f"profile --format {name}" for name in ("frames", "stacks", "stacks-json")),
        *(f"diff --by thread --format {name}" for name in ("top", "tree", "frames")),
        *(f"labels --format {name}" for name in ("table", "json")),
    ],
)
def test_control_characters_are_never_raw(source, call):
    out = jvmpulse(*call.split(), source, "--kind=wall").stdout
    assert "[2J" in out
    assert all(line.isprintable() and not line.startswith("_[2J") for line in out.split("\n"))
