"""Each limit of docs/collector.md, tried under a cap on memory and CPU time.

These use the ordinary build: a sanitizer's own memory would pass any cap.
"""

import gzip
import http.client
import json
import re
import select
import socket
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from support.collector import Collector, jvmpulse
from support.paths import BUILD
from support.waiting import wait_until
from support.wire import connect, lines, note, post, send, small_profile

KIB = 1 << 10
MIB = 1 << 20
COMMAND = BUILD / "collector/jvmpulse"


def caps(mebibytes):
    return ["prlimit", f"--data={mebibytes * MIB}", "--cpu=60", "--nofile=256"]


def capped_collector(folder, mebibytes):
    script = folder / "capped"
    script.write_text(f'#!/bin/sh\nexec {" ".join(caps(mebibytes))} "{COMMAND}" "$@"\n')
    script.chmod(0o700)
    return Collector(folder, command=script)


def capped_command(*arguments, mebibytes=300):
    command = [*caps(mebibytes), COMMAND, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with capped_collector(tmp_path_factory.mktemp("capped"), 400) as running:
        yield running


def with_raw(text, seq=1):
    """A line whose field `extra` is this JSON text. It has 8 values and 1 object besides."""
    return lines([note(seq, extra=None)]).replace(b"null", text)


def chain(depth, seq=1, process="p1", **fields):
    """A profile of one stack."""
    nodes = " ".join(["1 0 0"] * depth)
    whole = {"frames": ["f"], "frameTypes": "j", "labelSets": [{}], "samples": f"{depth} 0 1 1"}
    profile = note(seq, process, type="Profile", kind="cpu", encoding=1, nodes=nodes, **whole)
    return profile | fields


def labels(count):
    return {f"k{i}": "v" for i in range(count)}


# For each limit: its value, a line that has so much of it, and the words that name it.
RECORD_LIMITS = {
    "nesting": (64, lambda n: with_raw(b"[" * (n - 1) + b"]" * (n - 1)), "64 on nesting"),
    "values": (10**6, lambda n: with_raw(b"[" + b"0," * (n - 10) + b"0]"), "1000000 JSON values"),
    "objects": (250_000, lambda n: with_raw(b"[" + b"{}," * (n - 3) + b"{}]"), "250000 arrays"),
    "labels": (256, lambda n: lines([note(1, labels=labels(n))]), "256 labels"),
    "label": (MIB, lambda n: lines([note(1, labels={"k": "v" * (n - 1)})]), "1024 KiB"),
    "set": (256, lambda n: lines([chain(1, labelSets=[labels(n)])]), "256 labels"),
    "set label": (64 * KIB, lambda n: lines([chain(1, labelSets=[{"k" * n: ""}])]), "64 KiB"),
    "depth": (32_768, lambda n: lines([chain(n)]), "32768 frames"),
    "frame": (MIB, lambda n: lines([chain(1, frames=["f" * n])]), "1024 KiB"),
}


@pytest.mark.parametrize("name", RECORD_LIMITS)
def test_a_record_at_a_limit_reads_back_and_one_past_it_is_refused(capped, name, tmp_path):
    limit, make, words = RECORD_LIMITS[name]
    good = lines([note(0, name)])
    at, past = (make(n).replace(b'"p1"', json.dumps(name).encode()) for n in (limit, limit + 1))

    reply = post(capped, good + past)
    assert reply.status == (400 if name == "nesting" else 413)
    assert reply.json["error"].startswith("line 2: ")
    assert words in reply.json["error"]
    assert capped.processes(process=name) == []

    assert post(capped, at).json["stored"] == 1
    assert capped.records(process=name) == [json.loads(at)]
    assert len(capped.processes(process=name)) == 1
    stacks = capped.get("/v1/profile", {"process": name}, format="collapsed")
    assert stacks.endswith(" 1\n") == (b"Profile" in at)

    (tmp_path / "file").write_bytes(good + past)
    done = capped_command("records", tmp_path / "file")
    assert (done.returncode, json.loads(done.stdout)) == (1, json.loads(good))
    assert "line 2: " in done.stderr
    assert words in done.stderr


def test_brackets_and_commas_in_a_string_count_as_text(capped):
    record = note(0, "text", extra='\\"' + "[{," * 10**6 + "\\")
    assert post(capped, lines([record])).json["stored"] == 1


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: iter([b"\n" * MIB] * 17), "16 MiB"),
        (lambda: gzip.compress(b"\n" * 16 * MIB) * 600, "inflates past the limit of 64 MiB"),
        (lambda: gzip.compress(b"x" * MIB) * 17, "16 MiB for a line"),
        (lambda: with_raw(b"[" + b"0," * 8_000_000 + b"0]"), "JSON values"),
        (lambda: with_raw(b"[" + b"{}," * 5_000_000 + b"0]"), "arrays and objects"),
        (lambda: gzip.compress(lines([note(0)]) * 1000) * 201, "line 200001: the batch"),
    ],
    ids=["body", "inflated", "line", "numbers", "objects", "records"],
)
def test_a_body_far_past_a_limit_is_refused(capped, make, words):
    reply = post(capped, make())
    assert reply.status == 413
    assert words in reply.json["error"]
    assert capped.processes(process="p1") == []


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gzip.compress(b"x" * 16 * MIB) * 100, "64 MiB"),
        (lambda: b"a;" * 32_768 + b"a 1\n", "32768 frames"),
        (lambda: b"a" * (MIB + 1) + b" 1\n", "1024 KiB"),
    ],
    ids=["line", "depth", "frame"],
)
def test_a_collapsed_file_past_a_limit_is_refused(tmp_path, make, words):
    (tmp_path / "file").write_bytes(make())
    done = capped_command("profile", tmp_path / "file")
    assert (done.returncode, done.stdout) == (1, "")
    assert "line 1: " in done.stderr
    assert words in done.stderr


def test_processes_that_take_turns_in_a_batch_cost_no_more(capped):
    """Rewriting a summary at each turn would take far longer than the cap on CPU time."""
    large = [note(0, name, type="ProcessInfo", cmdline="x" * MIB) for name in ("odd", "even")]
    turns = [note(seq, name) for seq in range(1, 5000) for name in ("odd", "even")]
    assert post(capped, lines(large + turns)).json["stored"] == 10_000
    assert [record["seq"] for record in capped.records(process="odd")] == list(range(5000))


def test_a_record_that_was_stored_under_wider_limits_still_reads(tmp_path):
    wide = note(0, labels=labels(300), extra=json.loads("[" * 100 + "]" * 100))
    with Collector(tmp_path) as collector:
        collector.post([note(0, epochMillis=wide["epochMillis"])])
    with closing(sqlite3.connect(collector.data / "jvmpulse.db")) as store, store:
        store.execute("UPDATE records SET body = ?", [b"\0" + json.dumps(wide).encode()])
    with Collector(tmp_path) as collector:
        assert collector.records() == [wide]


def test_queries_skip_a_newer_encoding_and_say_so(fresh_collector, tmp_path):
    known = small_profile(0, "cpu", ["a", "b", "c" * 200 * KIB])
    newer = note(1, type="Profile", kind="cpu", encoding=2, nodes={"packed": "AAEC"})
    fresh_collector.post([known, newer])
    assert fresh_collector.records() == [known, newer]
    for path in ("profile?format=collapsed", "timeline", "labels", "application"):
        reply = send(fresh_collector, "GET", f"/v1/{path}")
        assert reply.status == 200
        assert reply.headers["Jvmpulse-Notice"].endswith("needs a newer jvmpulse: 1")
    streamed = send(fresh_collector, "GET", "/v1/profile?format=frames")
    assert streamed.headers["Transfer-Encoding"] == "chunked"
    assert streamed.json["total"] == 100
    assert "newer jvmpulse" in streamed.headers["Jvmpulse-Notice"]

    (tmp_path / "file").write_bytes(lines([known, newer]))
    for source in (tmp_path / "file", fresh_collector.url):
        done = jvmpulse("profile", source, "--format=collapsed")
        assert done.stdout.startswith("a;b;b 70\n")
        assert "needs a newer jvmpulse: 1" in done.stderr


def test_odd_frame_types_leave_a_report_whole(capped):
    capped.post([small_profile(0, "cpu", list("abc")) | {"processUuid": "t", "frameTypes": '"<\\'}])
    assert '"frameTypes":"mmmm' in capped.get("/v1/profile", {"process": "t"}, format="html")


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("where=host=a&" * 257, 400, "256 filters"),
        ("to=1&" * 1025, 400, "1024 parameters"),
        ("time-limit=11m", 400, "10 minutes"),
        ("search=" + "x" * 128 * KIB, 414, "too big"),
    ],
    ids=["filters", "parameters", "time", "size"],
)
def test_a_request_past_a_limit_is_refused(capped, query, status, words):
    reply = send(capped, "GET", f"/v1/profile?{query}")
    assert reply.status == status
    assert words in reply.body.decode()


def every_node(depth):
    return " ".join(f"{node} 0 1 1" for node in range(1, depth + 1))


def many_threads():
    sets = [{"thread": f"t{i}"} for i in range(5000)]
    samples = " ".join(f"32000 {i} 1 1" for i in range(5000))
    return [chain(32_000, labelSets=sets, samples=samples)]


def many_lines():
    nodes = " ".join(f"1 0 {line}" for line in range(1, 30_001))
    return [chain(30_000, frames=["f" * 200 * KIB], nodes=nodes)]


def many_labels():
    return (chain(1, i, labels={f"{i}.{k}": "v" for k in range(256)}) for i in range(4000))


def many_live():
    return (chain(1, 1, f"p{i}", kind="live", extra=[0] * 900_000) for i in range(12))


def slow_stacks():
    return [chain(32_000, seq, samples=every_node(32_000)) for seq in range(10)]


@pytest.mark.parametrize(
    ("make", "query", "mebibytes", "words"),
    [
        (many_threads, "profile by=thread", 1200, "16000000 tree nodes"),
        (many_lines, "profile lines=on", 400, "128 MiB of frame names"),
        (slow_stacks, "profile depth=30000 time-limit=200ms", 300, "200 ms of CPU time"),
        (slow_stacks, "profile reverse=on time-limit=200ms", 300, "200 ms of CPU time"),
        pytest.param(many_labels, "labels", 1200, "1000000 rows", marks=pytest.mark.all_only),
        pytest.param(
            many_live, "profile kind=live", 1200, "1024 MiB held", marks=pytest.mark.all_only
        ),
    ],
    ids=["nodes", "names", "time", "time reversed", "rows", "held"],
)
def test_a_query_past_a_limit_is_refused(tmp_path, make, query, mebibytes, words):
    command, *parameters = query.split()
    body = gzip.compress(lines(make()), 1)
    with capped_collector(tmp_path, mebibytes) as collector:
        assert post(collector, body).status == 200
        reply = send(collector, "GET", f"/v1/{command}?{'&'.join(parameters)}")
        assert reply.status == 400
        assert words in reply.json["error"]
        assert collector.processes()
    (tmp_path / "file").write_bytes(body)
    flags = [f"--{parameter}" for parameter in parameters]
    done = capped_command(command, tmp_path / "file", *flags, mebibytes=mebibytes)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr


def test_the_time_limit_also_ends_a_result_that_is_being_written(tmp_path):
    """Collapsed, this profile would take 100 GB."""
    profile = chain(32_000, frames=["f" * 200], samples=every_node(32_000))
    (tmp_path / "file").write_bytes(lines([profile]))
    flags = ["--format=collapsed", "--time-limit=200ms"]
    command = [*caps(300), COMMAND, "profile", tmp_path / "file", *flags]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert b"200 ms of CPU time" in done.stderr


def test_a_connection_past_the_limit_is_told_so(tmp_path):
    """Half of the 256 open files are for connections."""
    with capped_collector(tmp_path, 400) as collector, ExitStack() as stack:
        held = [stack.enter_context(closing(connect(collector))) for _ in range(128)]
        for connection in held:
            connection.request("GET", "/healthz")
            assert json.load(connection.getresponse()) == {"status": "ok"}
        reply = send(collector, "GET", "/healthz")
        assert (reply.status, reply.headers["Retry-After"]) == (429, "5")
        assert "128 connections" in reply.json["error"]
        held[0].close()
        wait_until(lambda: send(collector, "GET", "/healthz").status == 200, "room")


def test_a_control_request_past_the_limit_is_refused(capped):
    reply = send(capped, "POST", "/v1/runs", b"[" * 65 * KIB, {"Content-Type": "application/json"})
    assert reply.status == 413
    assert "64 KiB" in reply.json["error"]


def test_bodies_that_wait_are_bounded_together(tmp_path):
    """Twenty such bodies would pass the cap on memory."""
    with capped_collector(tmp_path, 250) as collector, ExitStack() as stack:
        senders = [stack.enter_context(closing(connect(collector))) for _ in range(20)]
        for sender in senders:
            sender.request("POST", "/v1/records", b" " * 15 * MIB, {"Content-Length": 15 * MIB + 1})
        replies = []
        for sender in senders:
            sender.send(b"\n")
            reply = sender.getresponse()
            replies.append((reply.status, json.load(reply)))
        assert {status for status, _ in replies} == {200, 503}
        assert all("128 MiB" in reply["error"] for status, reply in replies if status == 503)
        assert post(collector, lines([note(0)])).json["stored"] == 1


def data_bytes(collector):
    status = Path(f"/proc/{collector.process.pid}/status").read_text()
    return int(re.search(r"VmData:\s+(\d+) kB", status)[1]) * KIB


def test_open_connections_keep_no_memory_of_their_bodies(tmp_path):
    with capped_collector(tmp_path, 250) as collector, ExitStack() as stack:
        before = data_bytes(collector)
        for _ in range(10):
            sender = stack.enter_context(closing(connect(collector)))
            sender.request(
                "POST", "/v1/runs", b" " * 15 * MIB, {"Content-Type": "application/json"}
            )
            assert sender.getresponse().status == 413
        # Each connection has 1 MiB of stack, and the last may still hold its body.
        assert data_bytes(collector) - before < 40 * MIB


@pytest.mark.all_only
def test_a_ninth_query_is_told_to_try_again(tmp_path):
    with capped_collector(tmp_path, 400) as collector, ExitStack() as stack:
        collector.post([chain(32_000, samples=every_node(32_000))])
        for _ in range(8):
            reader = stack.enter_context(closing(connect(collector)))
            reader.request("GET", "/v1/profile?format=collapsed")
            assert stack.enter_context(reader.getresponse()).status == 200
        reply = send(collector, "GET", "/v1/processes")
        assert reply.status == 503
        assert "8 queries" in reply.json["error"]


def read_reply(client):
    reply = http.client.HTTPResponse(client)
    reply.begin()
    return reply.status, json.load(reply)


@pytest.mark.all_only
def test_idle_and_trickling_clients_are_ended_and_a_steady_one_is_not(capped):
    start = b"POST /v1/records HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    chunk = b"10000\r\n" + b"\n" * 0x10000 + b"\r\n"
    with ExitStack() as stack:
        idle, headers, body, steady = (
            stack.enter_context(socket.create_connection(("127.0.0.1", capped.port), 60))
            for _ in range(4)
        )
        steady.sendall(start + b"Transfer-Encoding: chunked\r\n\r\n")
        headers.sendall(start + b"Slow: ")
        body.sendall(start + b"Content-Length: 9000000\r\n\r\n" + b"\n" * MIB)
        trickling = [headers, body]
        deadline = time.monotonic() + 120
        while trickling:
            assert time.monotonic() < deadline
            for client in select.select(trickling, [], [], 2)[0]:
                status, reply = read_reply(client)
                assert status == 408
                assert "35 seconds" in reply["error"]
                trickling.remove(client)
            for client in trickling:
                client.sendall(b"x")
            steady.sendall(chunk)
        assert idle.recv(1) == b""
        steady.sendall(b"0\r\n\r\n")
        assert read_reply(steady)[0] == 200
