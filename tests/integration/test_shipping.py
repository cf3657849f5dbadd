"""Records on their way from a real JVM to a file or a collector, and the agent's start and exit."""

import gzip
import itertools
import json
import os
import resource
import shutil
import socket
import stat
import time
from email.utils import formatdate

import pytest

from support.jvm import agent_flag, read_records
from support.paths import AGENT
from support.receiver import NEVER, Receiver
from support.waiting import wait_until


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


def start(java, options, ending="return", **how):
    jvm = java.start("Exits", ending, options=options, **how)
    jvm.wait_for_output("ready")
    return jvm


def run(java, options, **how):
    return java.run("Exits", "return", options=options, **how)


def await_windows(path, count):
    def enough():
        return path.exists() and path.read_bytes().count(b'"AgentStatus"') >= count

    wait_until(enough, f"{count} windows in {path}")


def assert_complete(records):
    assert [record["seq"] for record in records] == list(range(len(records)))
    assert records[-1]["type"] == "AgentStatus"
    assert records[-1]["final"]


@pytest.mark.parametrize(
    ("ending", "code"), [("return", 0), ("exit", 3), ("halt", 4), ("sigterm", 143)]
)
def test_the_last_window_arrives_however_the_jvm_ends(java, receiver, ending, code):
    jvm = start(java, f"collector={receiver.url},interval=1h", ending)
    if ending == "sigterm":
        jvm.process.terminate()
        jvm.process.wait(60)
    result = jvm.wait(check=False)
    assert (result.returncode, result.stderr) == (code, "")
    assert_complete(receiver.accepted())
    assert not list(result.cwd.iterdir())


def test_windows_are_aligned_and_both_destinations_get_the_same(java, receiver):
    jvm = start(
        java, f"collector={receiver.url}/,file=out,interval=50ms,service=s,label.Team=a\\,b"
    )
    await_windows(jvm.cwd / "out", 6)
    assert jvm.wait().measured["activeThreads"] == 1

    records = read_records(jvm.cwd / "out")
    assert_complete(records)
    assert receiver.accepted() == records
    assert len({(post.path, post.client_port) for post in receiver.posts}) == 1
    assert receiver.posts[0].path == "/v1/records"
    for record in records:
        assert (record["schema"], record["service"], record["labels"]) == (1, "s", {"Team": "a,b"})
    for earlier, later in itertools.pairwise(receiver.accepted("AgentStatus")):
        assert earlier["startMillis"] < earlier["endMillis"] == later["startMillis"]
        assert earlier["endMillis"] % 50 == 0


@pytest.mark.one_jdk
class TestCollector:
    def test_process_info_does_not_wait_for_a_window(self, java, receiver):
        with start(java, f"collector={receiver.url},interval=1h") as jvm:
            (info,) = wait_until(lambda: receiver.accepted("ProcessInfo"), "ProcessInfo", 20)
        assert info["pid"] == jvm.pid

    def test_an_outage_loses_nothing_and_logs_two_lines(self, java, receiver):
        receiver.script = [503, 307, 401]
        url = receiver.url.replace("//", "//me:hunter2@")
        jvm = start(java, f"collector={url},interval=50ms")
        wait_until(receiver.accepted, "recovery")
        failure, recovery = jvm.wait().stderr.splitlines()
        assert "HTTP 503" in failure
        assert recovery.endswith("again")
        assert_complete(receiver.accepted())
        assert {post.path for post in receiver.posts} == {"/v1/records"}
        assert "hunter2" not in failure + recovery + str(receiver.posts)

    @pytest.mark.parametrize("form", ["seconds", "date"])
    def test_retry_after_is_honoured(self, java, receiver, form):
        receiver.script = [429]
        receiver.retry_after = lambda: (
            "1" if form == "seconds" else formatdate(receiver.posts[0].arrived + 2, usegmt=True)
        )
        with start(java, f"collector={receiver.url},interval=50ms"):
            wait_until(receiver.accepted, "the retry")
        assert receiver.posts[1].arrived - receiver.posts[0].arrived >= 1

    def test_a_huge_retry_after_does_not_hold_back_the_last_attempt(self, java, receiver):
        receiver.script = [503]
        receiver.retry_after = lambda: "9" * 30
        jvm = start(java, f"collector={receiver.url},file=out,interval=50ms")
        await_windows(jvm.cwd / "out", 20)
        wait_until(lambda: receiver.posts, "the first attempt")
        assert len(receiver.posts) == 1
        jvm.wait(30)
        assert_complete(receiver.accepted())

    def test_a_refused_batch_is_counted_and_blocks_nothing(self, java, receiver):
        receiver.script = [200, 400]
        jvm = start(java, f"collector={receiver.url},interval=50ms")
        wait_until(lambda: len(receiver.posts) > 2, "a batch after the refused one")
        jvm.wait()
        refused = receiver.posts[1].records
        assert refused[0] not in receiver.accepted()
        assert receiver.accepted()[-1]["dropped"]["records"] == len(refused)

    def test_silence_holds_up_neither_the_file_nor_exit(self, java, receiver):
        receiver.status = NEVER
        jvm = start(java, f"collector={receiver.url},file=out,interval=50ms,flush_timeout=1s")
        wait_until(lambda: receiver.posts, "a request")
        await_windows(jvm.cwd / "out", 20)
        result = jvm.wait()
        assert time.time() - result.measured["leftMillis"] / 1000 < 10  # A request may take 30 s.
        assert f"not delivered to {receiver.url}" in result.stderr

    def test_a_closed_port_does_not_use_up_the_flush_timeout(self, java):
        with socket.socket() as unheard:
            unheard.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
            result = run(java, f"collector={url},flush_timeout=1h", timeout=60)
        assert "not delivered" in result.stderr

    def test_without_libcurl_records_go_to_the_file(self, java, receiver, tmp_path):
        for name in ("libcurl.so.4", "libcurl-gnutls.so.4"):
            (tmp_path / name).write_text("not a library")
        result = run(java, f"collector={receiver.url}", env={"LD_LIBRARY_PATH": str(tmp_path)})
        assert "libcurl" in result.stderr
        assert_complete(read_records(result.cwd / f"jvmpulse-{result.pid}.jsonl"))


@pytest.mark.one_jdk
class TestFile:
    def test_the_default_is_private_and_named_by_pid(self, java):
        result = run(java, "")
        path = result.cwd / f"jvmpulse-{result.pid}.jsonl"
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert_complete(read_records(path))

    def test_runs_append_to_a_compressed_file(self, java, tmp_path):
        for _ in range(2):
            run(java, f"file={tmp_path}/out.gz")
        assert gzip.decompress((tmp_path / "out.gz").read_bytes()).count(b'"ProcessInfo"') == 2

    def test_a_dash_is_stdout(self, java):
        assert '"final":true' in run(java, "file=-").stdout

    def test_a_torn_line_does_not_swallow_the_next_record(self, java, tmp_path):
        (tmp_path / "out").write_text('{"type":"Pro')
        run(java, f"file={tmp_path}/out")
        assert (tmp_path / "out").read_text().startswith('{"type":"Pro\n{')

    @pytest.mark.parametrize(
        ("kept", "lines"), [(3, [0]), (12, [0]), (2000, range(1, 5000)), (-3, [5000])]
    )
    def test_a_cut_gzip_member_does_not_spoil_the_next_run(self, java, tmp_path, kept, lines):
        first = gzip.compress(b'{"n":-1}\n', mtime=0)
        text = "".join(f'{{"n":{n}}}\n' for n in range(5000))
        (tmp_path / "out.gz").write_bytes(first + gzip.compress(text.encode(), mtime=0)[:kept])
        assert "cut off" in run(java, f"file={tmp_path}/out.gz").stderr
        records = [
            json.loads(line)
            for line in gzip.decompress((tmp_path / "out.gz").read_bytes()).splitlines()
        ]
        old = [record["n"] for record in records if "n" in record]
        assert old == list(range(-1, len(old) - 1))
        assert len(old) - 1 in lines
        assert_complete(records[len(old) :])

    @pytest.mark.parametrize("name", ["out", "out.gz"])
    def test_a_full_disk_leaves_whole_records_and_loses_none(self, java, name):
        limit = ["prlimit", "--fsize=12000:unlimited"]
        jvm = start(
            java, f"file={name},interval=20ms", launcher=limit, jvm_flags=["-XX:-UsePerfData"]
        )
        wait_until(lambda: "File too large" in jvm.stderr, "the disk to fill")
        resource.prlimit(jvm.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wait_until(lambda: "again" in jvm.stderr, "recovery")
        assert len(jvm.wait().stderr.splitlines()) == 2
        content = (jvm.cwd / name).read_bytes()
        text = gzip.decompress(content) if name.endswith(".gz") else content
        assert_complete([json.loads(line) for line in text.splitlines()])

    def test_rotation_keeps_the_newest_records_under_the_cap(self, java, receiver):
        jvm = start(java, f"collector={receiver.url},file=out,interval=10ms,disk=128k")
        wait_until(
            lambda: any("rotatedBytes" in s["dropped"] for s in receiver.accepted("AgentStatus")),
            "a second rotation",
        )
        jvm.wait()
        assert sum(path.stat().st_size for path in jvm.cwd.iterdir()) <= 128 * 1024
        kept = read_records(jvm.cwd / "out.1") + read_records(jvm.cwd / "out")
        assert kept == receiver.accepted()[-len(kept) :]

    def test_records_wait_for_a_missing_folder(self, java):
        jvm = start(java, "file=later/out,interval=50ms")
        wait_until(lambda: "later/out" in jvm.stderr, "the failure to be logged")
        (jvm.cwd / "later").mkdir()
        jvm.wait()
        assert_complete(read_records(jvm.cwd / "later/out"))

    def test_a_pipe_that_nobody_reads_does_not_hold_up_exit(self, java, tmp_path):
        os.mkfifo(tmp_path / "pipe")
        assert "not delivered" in run(java, f"file={tmp_path}/pipe,flush_timeout=1s").stderr


@pytest.mark.one_jdk
class TestStart:
    def test_a_bad_option_is_reported_and_ignored(self, java):
        result = run(java, "file=out,intervl=1s", env={"JVMPULSE_DEPTH": "64"})
        status = read_records(result.cwd / "out")[-1]
        assert result.stderr.splitlines() == [f"jvmpulse: {text}" for text in status["warnings"]]
        assert "'interval'" in result.stderr
        assert (status["settings"]["interval"], status["settings"]["depth"]) == ("10s", "64")

    def test_strict_refuses_to_start(self, java):
        result = run(java, "cpu=fast,strict=on", check=False)
        assert result.returncode == 1
        assert "ready" not in result.stdout
        assert "option cpu" in result.stderr

    @pytest.mark.parametrize("copied", [False, True])
    def test_a_second_agent_stands_down(self, java, tmp_path, copied):
        second = agent_flag("file=second")
        if copied:
            second = second.replace(str(AGENT), shutil.copy(AGENT, f"{tmp_path}/other.so"))
        result = run(java, "file=first", jvm_flags=[second])
        (message,) = result.stderr.splitlines()
        assert "already loaded" in message
        assert [path.name for path in result.cwd.iterdir()] == ["first"]
        assert_complete(read_records(result.cwd / "first"))
