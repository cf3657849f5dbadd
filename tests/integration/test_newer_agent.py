"""Kinds and label keys that this version does not declare, in files and at a collector."""

import json
import re
import time

import pytest

from support import pprof
from support.collector import Collector, jvmpulse
from support.records import NASTY, START, encode_stacks, record
from support.wire import lines, send

ORDERS = {"thread": "main", "route": "/orders"}
USERS = {"thread": "main", "route": "/users"}
ODD_KIND = '</script>"\x1b'


def profile(process, seq, kind, offset, stacks, **fields):
    samples = [(stack.split(), weight, labels) for stack, weight, labels in stacks]
    return record(process, seq, "Profile", offset, kind=kind, **encode_stacks(samples), **fields)


RECORDS = [
    profile("a", 1, "cpu", 0, [("main spin", 7, {"thread": "main"})], unit="nanoseconds"),
    profile("a", 2, "stall", 0, [("main db", 30, ORDERS), ("main io", 5, USERS)], unit="count"),
    profile("a", 3, "stall", 4_000, [("main db", 12, ORDERS)], unit="count"),
    profile("b", 1, "stall", 0, [("main io", 3, {**USERS, NASTY: "x"})], unit="count"),
    profile("a", 4, "mapped", 0, [("main map", 4096, {})], unit="bytes", level=True),
    profile("a", 5, "mapped", 4_000, [("main map", 1024, {})], unit="bytes", level=True),
    profile("b", 2, "mapped", 0, [("main map", 2048, {})], unit="bytes", level=True),
    profile("c", 1, ODD_KIND, 0, [("main", 1, {})], unit=NASTY),
]
# Each kind's unit and total. A level counts only each process's latest window.
KINDS = [("stall", "count", 50), ("mapped", "bytes", 3072), (ODD_KIND, NASTY, 1)]


@pytest.fixture(scope="module")
def url(collector):
    collector.post(RECORDS)
    return collector.url


@pytest.fixture(
    scope="module", params=["file", "url", pytest.param("clickhouse", marks=pytest.mark.all_only)]
)
def source(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("newer")
    if request.param == "url":
        yield request.getfixturevalue("url")
    elif request.param == "clickhouse":
        with Collector(folder, "--store", request.getfixturevalue("clickhouse").store()) as shared:
            shared.post(RECORDS)
            yield shared.url
    else:
        (folder / "run.jsonl").write_bytes(lines(RECORDS))
        yield folder / "run.jsonl"


def ask(command, source, form, *flags):
    text = jvmpulse(command, source, "--format", form, *flags).stdout
    assert "\x1b" not in text
    return json.loads(text)


def report_data(source, *flags):
    page = jvmpulse("profile", source, "--format", "html", *flags).stdout
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])


@pytest.mark.parametrize(("kind", "unit", "total"), KINDS)
def test_a_kind_has_the_unit_and_the_adding_up_of_its_records(source, kind, unit, total):
    for command, form in [("profile", "tree"), ("profile", "frames"), ("diff", "tree")]:
        reply = ask(command, source, form, "--kind", kind)
        assert (reply["unit"], reply["total"]) == (unit, total)
    timeline = ask("timeline", source, "json", "--kind", kind)
    assert (timeline["unit"], timeline["points"]) == (unit, [[START, total]])
    [exported] = ask("profile", source, "speedscope", "--kind", kind)["profiles"]
    assert (exported["name"], exported["endValue"]) == (kind, total)
    assert exported["unit"] == ("bytes" if unit == "bytes" else "none")
    data = report_data(source, "--kind", kind)
    assert (data["kind"], data["unit"], sum(data["nodes"][2::3])) == (kind, unit, total)


def test_a_report_of_every_kind_has_their_units(source):
    data = report_data(source)
    assert sum(data["nodes"][2::3]) == 7 + sum(total for _, _, total in KINDS)
    for kind, unit, _ in KINDS:
        assert f"[{kind}]" in data["frames"]
        assert {row["name"]: row["unit"] for row in data["kinds"]}[kind] == unit


def test_pprof_names_the_kind_and_its_unit(source, tmp_path):
    path = tmp_path / "stall.pb.gz"
    jvmpulse("profile", source, "--kind", "stall", "--format", "pprof", "--output", path)
    assert pprof.read(path) == ("stall/count", {("main", "db"): 42, ("main", "io"): 8})


def test_any_label_filters_and_splits(source):
    def collapsed(*flags):
        return jvmpulse("profile", source, "--kind=stall", "--format=collapsed", *flags).stdout

    assert collapsed("--where", "route=/orders") == "main;db 42\n"
    assert collapsed("--where", "route!=/orders") == "main;io 8\n"
    assert collapsed("--by", "route") == "[route=/orders];main;db 42\n[route=/users];main;io 8\n"
    timeline = ask("timeline", source, "json", "--kind=stall", "--where=route=/users")
    assert timeline["points"] == [[START, 8]]
    diff = ask("diff", source, "tree", "--kind=stall", "--base-where=route=/users")
    assert (diff["total"], diff["baseTotal"]) == (50, 8)
    labels = ask("labels", source, "json", "--kind=stall")
    assert (labels["route"], labels[NASTY]) == (["/orders", "/users"], ["x"])
    assert "route" not in ask("labels", source, "json", "--kind=cpu")


def test_a_pipe_is_read_only_once():
    flags = ["--kind=stall", "--where=route=/orders", "--format=collapsed"]
    assert jvmpulse("profile", "-", *flags, input=lines(RECORDS).decode()).stdout == "main;db 42\n"


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--kind stall --where service=c", "no stall samples in the selection"),
        ("--kind stall --from 1m", "nothing in that time range"),
        ("--where route=/orders", "no cpu samples match route=/orders"),
    ],
)
def test_a_name_outside_the_selection_is_no_mistake(source, flags, reason):
    done = jvmpulse("profile", source, *flags.split())
    assert done.stdout == ""
    assert reason in done.stderr


MISTAKES = [
    ("profile", "kind=stal", 'unknown kind "stal"; use one of: cpu, wall', "stall"),
    ("timeline", "kind=stal", 'unknown kind "stal"', "mapped"),
    ("labels", "kind=stal", 'unknown kind "stal"', "stall"),
    ("profile", "by=rout", 'unknown key "rout"; use one of: service, host', "route"),
    ("diff", "base-where=rout=x", 'unknown key "rout"', "route"),
    ("application", "where=rout!=x", 'unknown key "rout"', "route"),
    ("methods", "where=rout=x", 'unknown key "rout"', "service"),
]


@pytest.mark.parametrize(("command", "flag", "message", "choice"), MISTAKES)
def test_a_mistyped_name_is_a_wrong_call(source, command, flag, message, choice):
    done = jvmpulse(command, source, f"--{flag}", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"jvmpulse: {message}")
    assert choice in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.usefixtures("url")
def test_a_mistyped_name_is_a_bad_request(collector):
    for command, flag, message, _ in MISTAKES:
        reply = send(collector, "GET", f"/v1/{command}?{flag}")
        assert reply.status == 400
        assert reply.json["error"].startswith(message)


def test_a_missing_file_is_named_beside_the_unknown_kind(tmp_path):
    done = jvmpulse("profile", tmp_path / "gone.jsonl", "--kind", "stall", check=False)
    assert done.returncode == 2
    assert "gone.jsonl" in done.stderr
    assert 'unknown kind "stall"' in done.stderr


@pytest.mark.all_only
def test_the_search_for_a_name_is_bounded_and_starts_with_the_latest_records(tmp_path):
    now = int(time.time() * 1000) - START
    old = [profile("a", seq, "cpu", seq, [("main", 1, {})]) for seq in range(20_000)]
    with Collector(tmp_path) as collector:
        collector.post([*old, profile("b", 1, "cpu", now, [("main", 1, ORDERS)])])
        reply = send(collector, "GET", "/v1/profile?by=rout&time-limit=30ms")
        assert reply.status == 400
        assert reply.json["error"].startswith('unknown key "rout", as far as a search of 30 ms')
        assert reply.json["error"].endswith("label.KEY, route")


def test_a_kind_named_like_a_declared_one_is_not_added_to_it(tmp_path):
    stacks = [("main", 5, {"stage": "1"})]
    kinds = ["cpu", "cpu/kernel", "cpu]"]
    path = tmp_path / "run.jsonl"
    path.write_bytes(lines([profile("a", seq, kind, 0, stacks) for seq, kind in enumerate(kinds)]))
    assert [row["cpu"] for row in ask("application", path, "json")["rows"]] == [5]


def test_a_report_keeps_long_names_of_kinds_apart(tmp_path):
    kinds = ["k" * 70 + "1", "k" * 70 + "2"]
    records = [profile("a", seq, kind, 0, [("main", 5, {})]) for seq, kind in enumerate(kinds)]
    (tmp_path / "run.jsonl").write_bytes(lines(records))
    assert {f"[{kind}]" for kind in kinds} <= set(report_data(tmp_path / "run.jsonl")["frames"])
