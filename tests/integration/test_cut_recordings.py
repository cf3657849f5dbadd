"""Recordings whose writer was killed in mid-write, with and without what a later JVM appended."""

import gzip
import json
import zlib

import pytest

from support.collector import jvmpulse
from support.wire import note, now_millis, small_profile

RECORDS_IN_BATCH = 2
NOW = now_millis()


def compact(records):
    texts = (json.dumps(record, separators=(",", ":"), ensure_ascii=False) for record in records)
    return "".join(f"{text}\n" for text in texts).encode()


def member(text):
    """Packed as the agent does it."""
    return zlib.compress(text, 3, wbits=31)


def notes(process):
    awkward = {"nested": {"type": "x", "on": True}, "text": 'é "} \\', "number": -1.5}
    return [note(seq, process, epochMillis=NOW, **awkward) for seq in range(3)]


def batches(records):
    return [compact(records[:RECORDS_IN_BATCH]), compact(records[RECORDS_IN_BATCH:])]


def whole_records(text):
    """A record needs its closing brace, and not its newline."""
    *lines, rest = text.split(b"\n")
    return [json.loads(line) for line in lines + [rest] * rest.endswith(b"-1.5}")]


def inflate_all(packed):
    text = b""
    while packed:
        stream = zlib.decompressobj(wbits=31)
        text += stream.decompress(packed)
        packed = stream.unused_data
    return text


def write_every_cut(folder, packed, appended):
    """Returns the files, the records that they hold, and the files in which a cut shows."""
    files, expected, torn = [], [], []
    for size in range(1, 1000):
        parts = [member(text) if packed else text for text in batches(notes(f"cut-{size:03}"))]
        if size >= sum(map(len, parts)):
            break
        kept = b"".join(parts)[:size]
        expected += whole_records(inflate_all(kept) if packed else kept)
        path = folder / f"{size:03}"
        if size != len(parts[0]) if packed else not kept.endswith((b"\n", b"-1.5}")):
            torn.append(path)
        if appended:
            later = notes(f"later-{size:03}")
            expected += later
            kept += member(compact(later)) if packed else b"\n" + compact(later)
        path.write_bytes(kept)
        files.append(path)
    assert len(files) > 250
    return files, expected, torn


def warned_of(done):
    return [line.split()[2] for line in done.stderr.splitlines() if "is cut off" in line]


@pytest.mark.parametrize("appended", [False, True], ids=["last", "appended"])
@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
def test_a_cut_at_any_byte(tmp_path, packed, appended, fresh_collector):
    files, expected, torn = write_every_cut(tmp_path, packed, appended)
    done = jvmpulse("records", *files)
    assert [json.loads(line) for line in done.stdout.splitlines()] == expected
    assert warned_of(done) == list(map(str, torn))

    done = jvmpulse("import", *files, "--to", fresh_collector.url)
    assert warned_of(done) == list(map(str, torn))
    assert sorted(map(json.dumps, fresh_collector.records())) == sorted(map(json.dumps, expected))


@pytest.mark.parametrize("pack", [bytes, member], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    "command",
    ["processes", "records", "methods", "labels", "timeline", "profile", "diff", "application"],
)
def test_every_command_answers_from_what_is_whole(tmp_path, command, pack):
    first, lost = (small_profile(seq, "cpu", ["a", "b", "c"]) | {"appId": "app"} for seq in (0, 1))
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    whole.write_bytes(pack(compact([first])))
    cut.write_bytes(whole.read_bytes() + pack(compact([lost]))[:-30])

    def run(path):
        return jvmpulse(command, *[path] * (2 if command == "diff" else 1))

    done, clean = run(cut), run(whole)
    assert done.stdout.replace(str(cut), str(whole)) == clean.stdout
    assert (set(warned_of(done)), warned_of(clean)) == ({str(cut)}, [])


@pytest.mark.parametrize(
    "content",
    [
        lambda a, b: a + b[:40] + b,
        lambda a, b: a + b + bytes(5000),
        lambda a, b: member(a) + bytes(50_000) + member(b),
    ],
    ids=["joined-by-cat", "plain-zeros", "gzip-zeros"],
)
def test_other_traces_of_a_crash(tmp_path, content):
    (tmp_path / "file").write_bytes(content(*batches(notes("p"))))
    done = jvmpulse("records", tmp_path / "file")
    assert [json.loads(line) for line in done.stdout.splitlines()] == notes("p")
    assert warned_of(done) == [str(tmp_path / "file")]


def test_a_member_is_found_across_the_reader_s_buffers(tmp_path):
    files = []
    for size in range(16384 - 12, 16384 + 2):
        unfinished = gzip.compress(b"\n" * 20_000, 0)[:size]
        files.append(tmp_path / str(size))
        files[-1].write_bytes(unfinished + member(compact([note(size)])))
    done = jvmpulse("records", *files)
    assert [str(json.loads(line)["seq"]) for line in done.stdout.splitlines()] == [
        path.name for path in files
    ]


def test_damage_is_not_taken_for_a_cut(tmp_path):
    packed = bytearray(member(compact(notes("p"))))
    packed[-8] ^= 1
    (tmp_path / "file").write_bytes(packed)
    done = jvmpulse("records", tmp_path / "file", check=False)
    assert done.returncode == 1
    assert "damaged" in done.stderr


@pytest.mark.one_jdk
@pytest.mark.parametrize("name", ["out", "out.gz"])
def test_a_jvm_appends_to_what_another_left_unfinished(java, tmp_path, name):
    path = tmp_path / name
    java.run("Exits", "return", options=f"file={path},service=first")
    path.write_bytes(path.read_bytes()[:-60])
    left = jvmpulse("records", path).stdout
    later = java.run("Exits", "return", options=f"file={path},service=second")

    done = jvmpulse("records", path)
    assert left and done.stdout.startswith(left)
    second = [json.loads(line) for line in done.stdout.removeprefix(left).splitlines()]
    assert [(r["service"], r["seq"]) for r in second] == [("second", i) for i in range(len(second))]
    assert second[-1]["final"]
    # The agent mends a gzip file before it appends, and then the warning is its own.
    assert "cut off" in (later.stderr if name.endswith(".gz") else done.stderr)


def test_a_cut_profile_does_not_swallow_a_record_with_quotes():
    cut = compact([small_profile(1, "cpu", ["a", "b", "c"])])[:-5]
    after = note(0, "p2", command='say "hi"', pid=3)
    done = jvmpulse("records", "-", input=(cut + compact([after])).decode())
    assert json.loads(done.stdout) == after
    assert "is cut off" in done.stderr
