"""The collector on a disk that is really full, and killed while it keeps to its size."""

import contextlib
import errno
import itertools
import os
import subprocess
import threading
from pathlib import Path

import pytest

from support.collector import Collector
from support.waiting import wait_until
from support.wire import bulky, lines, note, now_millis, post, send, small_profile

MIB = 1 << 20
HOUR = 3_600_000
DISK_MIB = 10


def seqs(collector):
    return sorted(record["seq"] for record in collector.records("Note"))


class Disk:
    """A small tmpfs in a private mount namespace, and collectors that keep their data on it."""

    def __init__(self, folder, holder):
        self._folder = folder
        self._enter = ["nsenter", f"--target={holder}", "--mount"]
        self._enter += [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        self.path = Path(f"/proc/{holder}/root{folder}/data")

    def collector(self, *flags):
        # This limit is never reached, but it keeps the reserve to 2 MiB.
        return Collector(self._folder, "--max-size", "32m", *flags, launcher=self._enter)

    def free_bytes(self):
        status = os.statvfs(self.path)
        return status.f_bavail * status.f_frsize

    def fill(self):
        """As another program would, to the last byte."""
        with open(self.path / "other", "ab", buffering=0) as other, pytest.raises(OSError) as end:
            for _ in range(DISK_MIB + 2):
                other.write(bytes(MIB))
        assert (end.value.errno, self.free_bytes()) == (errno.ENOSPC, 0)


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "data").mkdir()
    script = f'mount -t tmpfs -o size={DISK_MIB}m,mode=700 none "$1" && echo mounted && exec cat'
    unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--user", "--map-root-user"])]
    command = [*unshare, "sh", "-c", script, "sh", tmp_path / "data"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Disk(tmp_path, holder.pid)


def post_until_refused(collector, **fields):
    """Returns the number of records taken, and the batch that was refused."""
    for first in range(0, 2000, 20):
        body = lines([bulky(seq, **fields) for seq in range(first, first + 20)])
        reply = post(collector, body)
        if reply.status != 200:
            assert (reply.status, reply.headers["Retry-After"]) == (503, "5")
            assert "full" in reply.json["error"]
            return first, body
    raise AssertionError("the disk never filled")


def test_a_full_disk_refuses_batches_answers_queries_and_recovers(disk):
    with disk.collector() as collector:
        collector.post([small_profile(5000, "cpu", ["a", "b", "c"])])
        (disk.path / "other").write_bytes(bytes(4 * MIB))
        taken, refused = post_until_refused(collector)
        assert taken > 20
        disk.fill()
        assert post(collector, refused).status == 503
        assert send(collector, "GET", "/healthz").status == 503
        assert seqs(collector) == list(range(taken))
        assert collector.profile("cpu").total == 100
        collector.kill()
    disk.fill()
    with disk.collector() as collector:
        assert seqs(collector) == list(range(taken))
        assert post(collector, refused).status == 503
        (disk.path / "other").unlink()
        assert post(collector, refused).json["stored"] == 20
        assert send(collector, "GET", "/healthz").status == 200
        assert seqs(collector) == list(range(taken + 20))


@pytest.mark.parametrize("limit", [("--retain", "1h"), ("--max-size", "2m")], ids=["age", "size"])
def test_a_limit_frees_a_disk_that_has_no_byte_left(disk, limit):
    with disk.collector() as collector:
        collector.post([note(5000)])
        post_until_refused(collector, epochMillis=now_millis() - 2 * HOUR)
    disk.fill()
    database = disk.path / "jvmpulse.db"
    assert database.stat().st_size > 3 * MIB
    with disk.collector(*limit) as collector:
        wait_until(lambda: database.stat().st_size < 2 * MIB, "the file to shrink")
        wait_until(lambda: disk.free_bytes() > MIB, "the disk to be freed")
        collector.post([bulky(5001)])
        assert seqs(collector)[-2:] == [5000, 5001]


def test_a_disk_that_has_no_byte_left_is_freed_by_sealing(disk):
    starts = [now_millis() - 48 * HOUR + seq * 10_000 for seq in range(120)]
    records = [
        small_profile(seq, "cpu", ["a", "b", "c"])
        | {"startMillis": start, "epochMillis": start, "noise": bulky(seq)["noise"]}
        for seq, start in enumerate(starts)
    ]
    with disk.collector() as collector:
        for first in range(0, 120, 20):
            collector.post(records[first : first + 20])
        wait_until(lambda: "backlog_slots 0" in collector.get("/metrics"), "the rollups")
    # The reserve that the lower limit allows, or the rest of it would give the disk room.
    os.truncate(disk.path / "jvmpulse.db-reserve", 4 * MIB // 16)
    disk.fill()
    with disk.collector("--max-size", "4m") as collector:
        wait_until(lambda: (disk.path / "jvmpulse.db").stat().st_size < 3 * MIB, "it to shrink")
        assert len(collector.records()) < 100
        assert collector.profile("cpu").total == 12_000


def test_records_that_age_on_a_full_disk_free_it(disk):
    with disk.collector("--retain", "1h") as collector:
        # On a machine too slow to post these in time, fewer are stored and none need removing.
        made = now_millis() - HOUR + 3000
        collector.post([note(5000), *(bulky(seq, epochMillis=made) for seq in range(50))])
        disk.fill()
        wait_until(lambda: seqs(collector) == [5000], "the old records to go")
        wait_until(lambda: (disk.path / "jvmpulse.db").stat().st_size < MIB, "the file to shrink")


def allocated_bytes(collector):
    return sum(file.stat().st_blocks * 512 for file in collector.data.iterdir())


def kill_while_writing(collector, body):
    """Returns whether the batch was acknowledged all the same."""
    log = collector.data / "jvmpulse.db-wal"
    before = log.stat().st_mtime_ns
    statuses = []

    def send_batch():
        with contextlib.suppress(OSError):
            statuses.append(post(collector, body).status)

    sender = threading.Thread(target=send_batch)
    sender.start()
    while sender.is_alive() and log.stat().st_mtime_ns == before:
        pass
    collector.kill()
    sender.join()
    return statuses == [200]


def test_three_times_the_size_limit_with_kills_in_mid_write(tmp_path):
    limit, batch = 4 * MIB, 30
    numbers = itertools.count()

    def next_batch():
        return lines([bulky(seq) for seq in itertools.islice(numbers, batch)])

    body, sent, interrupted = next_batch(), 0, 0
    while sent * 30_000 < 3 * limit or interrupted < 3:
        assert sent < 100 * batch
        with Collector(tmp_path, "--max-size", "4m") as collector:
            wait_until(lambda c=collector: allocated_bytes(c) <= limit, "the size limit to hold")
            outcome = post(collector, body).json
            assert sorted([outcome["stored"], outcome["duplicates"]]) == [0, batch]
            collector.post([bulky(seq) for seq in itertools.islice(numbers, batch)])
            sent += 2 * batch
            body = next_batch()
            interrupted += not kill_while_writing(collector, body)

    with Collector(tmp_path, "--max-size", "4m") as collector:
        wait_until(lambda: allocated_bytes(collector) <= limit, "the size limit to hold")
    with Collector(tmp_path) as collector:
        kept = collector.records()
    assert len(kept) > 2 * batch
    assert kept[-1]["seq"] in (sent - 1, sent + batch - 1)
    for seq, record in enumerate(kept, kept[0]["seq"]):
        assert (record["seq"], record["noise"]) == (seq, bulky(seq)["noise"])
