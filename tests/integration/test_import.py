"""`jvmpulse import`, against a real collector."""

import gzip
import socket

import pytest

from support.collector import jvmpulse
from support.wire import lines, note, now_millis

MIB = 1 << 20


def test_a_file_past_the_batch_limit_arrives_once(collector, tmp_path):
    plain, packed = tmp_path / "a b.jsonl", tmp_path / "c.jsonl.gz"
    plain.write_bytes(lines([note(seq, service="big", text="x" * MIB) for seq in range(18)]))
    windows = b"\xef\xbb\xbf" + lines([note(1, "p2", service="big")]).replace(b"\n", b"\r\n")
    packed.write_bytes(gzip.compress(windows))

    first = jvmpulse("import", plain, packed, "--to", collector.url)
    assert first.stdout == "19 stored, 0 duplicate, 0 expired\n"
    assert "a b.jsonl: 100%, 18 records sent" in first.stderr
    assert first.stderr.count("records sent") > 3
    assert len(collector.records(service="big")) == 19

    again = jvmpulse("import", "--to", f"{collector.url}/", packed, "-", input=windows.decode())
    assert again.stdout == "0 stored, 2 duplicate, 0 expired\n"


def test_bad_lines_and_files_are_named_and_the_rest_is_kept(collector, tmp_path):
    good = [note(seq, "p3", service="mixed") for seq in (1, 2)]
    too_long = note(3, "p3", text="x" * 16 * MIB)
    path = tmp_path / "mixed.jsonl"
    path.write_bytes(lines(good[:1]) + b'junk\n{"type":"Note"}\n' + lines([too_long, good[1]]))

    done = jvmpulse("import", tmp_path / "absent", path, "--to", collector.url, check=False)
    assert (done.returncode, done.stdout) == (1, "2 stored, 0 duplicate, 0 expired\n")
    for expected in ("absent: No such file", "line 2: ", "line 3: ", "line 4: a collector takes"):
        assert expected in done.stderr
    assert collector.records(service="mixed") == good


def test_a_cut_file_and_old_records(collector, tmp_path):
    old = note(1, "p4", epochMillis=now_millis() - 30 * 86_400_000)
    path = tmp_path / "cut.jsonl"
    path.write_bytes(lines([old, note(2, "p4"), note(3, "p4")])[:-9])
    done = jvmpulse("import", path, "--to", collector.url)
    assert done.stdout == "1 stored, 0 duplicate, 1 expired\n"
    assert "is cut off" in done.stderr
    assert "--retain off" in done.stderr


def test_a_collector_that_is_down(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        done = jvmpulse("import", "-", "--to", url, input=lines([note(1)]).decode(), check=False)
    assert done.returncode == 1
    assert "safe to run it again" in done.stderr


@pytest.mark.parametrize("arguments", [["a"], ["a", "--to"], ["a", "--to", "b"], ["--too", "b"]])
def test_wrong_calls(arguments):
    done = jvmpulse("import", *arguments, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "import --help" in done.stderr
