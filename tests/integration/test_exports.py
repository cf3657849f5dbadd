"""pprof and speedscope, as their own tools read them."""

import json
import os
import pty
import re
import subprocess
from collections import Counter

import jsonschema
import pytest

from support import pprof
from support.collector import jvmpulse
from support.paths import JVMPULSE, ROOT
from support.profile import Profile
from support.wire import lines, send, small_profile

SCHEMA = ROOT / "collector/web/node_modules/speedscope/dist/release/file-format-schema.json"
INIT = "a.B.<init>"
RECORDS = [
    small_profile(seq, kind, ["a.B.main", INIT, "read"])
    for seq, kind in enumerate(["cpu", "wall", "lock", "alloc", "live"])
]
WHOLE = {("a.B.main", INIT, INIT): 70, ("a.B.main", "read"): 30}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("exports") / "run.jsonl"
    path.write_bytes(lines(RECORDS))
    return path


def as_pprof(folder, source, *flags):
    path = folder / "profile.pb.gz"
    jvmpulse("profile", source, "--format", "pprof", "--output", path, *flags)
    return pprof.read(path)


def as_speedscope(source, *flags):
    """Returns the unit and the stacks of a file that fits speedscope's schema."""
    document = json.loads(jvmpulse("profile", source, "--format", "speedscope", *flags).stdout)
    jsonschema.validate(document, json.loads(SCHEMA.read_text()))
    (profile,) = document["profiles"]
    stacks, stack, position = Counter(), [], profile["startValue"]
    for event in profile["events"]:
        assert event["at"] >= position
        if event["at"] > position:
            stacks[tuple(stack)] += event["at"] - position
        position, name = event["at"], document["shared"]["frames"][event["frame"]]["name"]
        if event["type"] == "O":
            stack.append(name)
        else:
            assert stack.pop() == name
    assert (stack, position) == ([], profile["endValue"])
    return profile["unit"], stacks


@pytest.mark.parametrize(
    ("kind", "sample_type"),
    [
        ("cpu", "cpu/nanoseconds"),
        ("wall", "wall/nanoseconds"),
        ("lock", "delay/nanoseconds"),
        ("alloc", "alloc_space/bytes"),
        ("live", "inuse_space/bytes"),
    ],
)
def test_totals_and_units(recording, tmp_path, kind, sample_type):
    assert as_pprof(tmp_path, recording, "--kind", kind) == (sample_type, WHOLE)
    assert as_speedscope(recording, "--kind", kind) == (sample_type.split("/")[1], WHOLE)


@pytest.mark.parametrize(
    "flags",
    ["--lines", "--depth 1", "--by thread", "--trim 40", "--depth 1 --trim 40", "--reverse"],
)
def test_options_shape_exports_as_they_do_collapsed_stacks(recording, tmp_path, flags):
    collapsed = jvmpulse("profile", recording, "--format", "collapsed", *flags.split())
    expected = Profile.parse(collapsed.stdout).stacks
    assert expected != WHOLE
    assert as_pprof(tmp_path, recording, *flags.split())[1] == expected
    assert as_speedscope(recording, *flags.split())[1] == expected


def test_counts_have_no_unit(recording, tmp_path):
    counts = {("a.B.main", INIT, INIT): 7, ("a.B.main", "read"): 1}
    assert as_pprof(tmp_path, recording, "--value", "samples") == ("samples/count", counts)
    assert as_speedscope(recording, "--value", "samples") == ("none", counts)


def test_a_deep_stack_and_an_empty_profile(recording, tmp_path):
    stack = tuple(f"f{depth}" for depth in range(5000))
    path = tmp_path / "deep.txt"
    path.write_text(f"{';'.join(stack)} 3\n")
    assert as_pprof(tmp_path, path) == ("samples/count", {stack: 3})
    assert as_pprof(tmp_path, recording, "--where", "host=none") == ("cpu/nanoseconds", {})
    assert as_speedscope(recording, "--where", "host=none") == ("nanoseconds", {})


def test_pprof_merges_the_lines_of_a_method(recording, tmp_path):
    as_pprof(tmp_path, recording, "--lines")
    top = pprof.run("-top", tmp_path / "profile.pb.gz")
    assert "Duration: 10s, Total samples = 100ns" in top
    assert re.search(rf"70ns +70.00% +{INIT}\n", top)


@pytest.mark.parametrize("form", ["pprof", "speedscope", "html"])
def test_the_collector_serves_the_same_file_as_a_download(collector, recording, tmp_path, form):
    collector.post(RECORDS)
    reply = send(collector, "GET", f"/v1/profile?format={form}")
    assert reply.headers.get_content_disposition() == "attachment"
    assert "unsafe-inline" not in reply.headers["Content-Security-Policy"]
    for source in (recording, collector.url):
        jvmpulse("profile", source, "--format", form, "--output", tmp_path / "out")
        assert (tmp_path / "out").read_bytes() == reply.body


def test_a_streamed_report_is_a_download_too(fresh_collector):
    fresh_collector.post([small_profile(1, "cpu", ["x" * 300_000, "b", "c"])])
    reply = send(fresh_collector, "GET", "/v1/profile?format=html")
    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert reply.headers.get_filename() == "jvmpulse.html"


def test_pprof_is_not_written_to_a_terminal(recording):
    ours, theirs = pty.openpty()
    command = [JVMPULSE, "profile", recording, "--format", "pprof"]
    done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True, timeout=60)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 2
    assert "--output" in done.stderr
