"""The option spool, on real JVMs: outages, kills, sharing, the cap, and folders that misbehave."""

import fcntl
import gzip
import os
import shutil
import stat
import struct
import zlib
from pathlib import Path

import pytest

from support import harness
from support.collector import Collector
from support.receiver import NEVER, Receiver
from support.waiting import wait_until

pytestmark = pytest.mark.one_jdk

FORMAT_1 = bytes.fromhex((Path(__file__).parent / "fixtures/spool-v1.hex").read_text())
COUNTING = "methods=*.Rounds.work,method_window=50ms"


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


class Spool:
    def __init__(self, java, url, path):
        self.java, self.url, self.path = java, url, path
        self.folder = path / f"user-{os.geteuid()}"

    def start(self, options="", **how):
        common = f"collector={self.url},spool={self.path},interval=50ms"
        jvm = self.java.start("Rounds", "return", options=f"{common},{options}", **how)
        jvm.wait_for_output("calls=1000")
        return jvm

    def files(self):
        return sorted(self.folder.glob("*.v1"))

    def text(self):
        """The whole bodies of the batches, read while agents may be removing them."""
        text = b""
        for path in self.files():
            try:
                content = path.read_bytes()
            except FileNotFoundError:
                continue
            (lean_size,) = struct.unpack_from("<I", content, 20)
            text += gzip.decompress(content[40 + lean_size :])
        return text

    def plant(self, serial, content, suffix=".v1"):
        key = 0xCBF29CE484222325
        for byte in f"collector {self.url}".encode():
            key = (key ^ byte) * 0x100000001B3 % 2**64
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        path = self.folder / f"1700000000000-{'a' * 16}-{serial:08x}-{key:016x}{suffix}"
        path.touch(0o600)
        path.write_bytes(content)
        return path


@pytest.fixture
def spool(java, receiver, tmp_path):
    return Spool(java, receiver.url, tmp_path / "spool")


def numbers_by_process(records):
    numbers = {}
    for record in records:
        numbers.setdefault(record["processUuid"], []).append(record["seq"])
    return [sorted(each) for each in numbers.values()]


def assert_each_once(records, processes):
    numbers = numbers_by_process(records)
    assert len(numbers) == processes
    assert all(each == list(range(len(each))) for each in numbers)


def last_status(receiver):
    return max(receiver.accepted("AgentStatus"), key=lambda status: status["seq"])


def test_a_healthy_collector_costs_no_writes(spool, receiver):
    jvm = spool.start()
    wait_until(lambda: len(receiver.posts) > 40, "many batches")
    ledger = spool.folder / "ledger"
    blocks = int.from_bytes(ledger.read_bytes(), "little") // 4096 if ledger.exists() else 0
    assert blocks < 20  # None, unless the machine stalls for half a second.
    assert jvm.wait().stderr == ""
    assert not spool.files()
    assert_each_once(receiver.accepted(), 1)


def test_an_outage_goes_through_private_files_and_logs_two_lines(spool, receiver):
    receiver.status = 503
    spool.url = receiver.url.replace("//", "//me:hunter2@")
    jvm = spool.start()
    wait_until(lambda: len(spool.files()) > 5, "batches in the spool")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [spool.path, spool.folder]}
    assert modes == {0o700}
    assert {stat.S_IMODE(path.stat().st_mode) for path in spool.files()} == {0o600}
    assert b"hunter2" not in spool.text() + str(spool.files()).encode()

    receiver.status = 200
    wait_until(receiver.accepted, "recovery")
    failure, recovery = jvm.wait().stderr.splitlines()
    assert "HTTP 503" in failure
    assert recovery.endswith("again")
    assert_each_once(receiver.accepted(), 1)
    assert not spool.files()


def test_a_kill_during_a_hung_send_keeps_exact_counts(spool, receiver, tmp_path):
    receiver.status = NEVER
    with spool.start(f"{COUNTING},service=killed") as jvm:
        windows = spool.text().count(b'"AgentStatus"')
        wait_until(lambda: spool.text().count(b'"AgentStatus"') > windows + 30, "later windows", 25)
        assert len(receiver.posts) == 1
    receiver.server_close()

    with Collector(tmp_path / "collector", port=receiver.server_port) as collector:
        assert spool.start("service=heir").wait().stderr == ""
        assert sum(method["count"] for method in collector.methods(service="killed")) == 1000
        assert [process["pid"] for process in collector.processes(service="killed")] == [jvm.pid]
    assert not spool.files()


@pytest.mark.parametrize("status", [503, NEVER], ids=["refusing", "silent"])
def test_what_is_left_at_exit_goes_only_to_the_same_destination(spool, receiver, status):
    receiver.status = status
    stderr = spool.start("flush_timeout=3s").wait().stderr
    assert "in the spool" in stderr
    assert "not delivered" not in stderr
    left = spool.files()

    with Receiver() as other:
        Spool(spool.java, other.url, spool.path).start().wait()
        assert_each_once(other.accepted(), 1)
    assert spool.files() == left

    receiver.status = 200
    spool.url += "/"
    spool.start().wait()
    assert_each_once(receiver.accepted(), 2)
    assert sum(status["final"] for status in receiver.accepted("AgentStatus")) == 2


def test_jvms_share_a_folder_and_send_each_batch_once(spool, receiver):
    receiver.status = 503
    victim, *others = [spool.start() for _ in range(3)]
    wait_until(lambda: spool.text().count(b'"ProcessInfo"') == 3, "all three to use the spool")
    victim.kill()
    seen = len(receiver.posts)
    wait_until(lambda: len(receiver.posts) > seen + 1, "the victim's last request to be refused")
    receiver.status = 200
    for jvm in others:
        jvm.process.terminate()
    for jvm in others:
        jvm.wait(check=False)
    assert_each_once(receiver.accepted(), 3)
    assert not spool.files()


def test_a_running_agent_takes_a_file_once_its_claim_ends(spool, receiver):
    with open(spool.plant(1, FORMAT_1), "r+b") as claimed:
        fcntl.lockf(claimed, fcntl.LOCK_EX)
        spool.plant(2, b"")
        jvm = spool.start()
        wait_until(lambda: "damaged" in jvm.stderr, "a look past the claimed file")
        assert not receiver.accepted("Frozen")
        receiver.body = b"jvmpulse-orders 1 frozen\nrun a cpu 1000000 60\nend\n"
    wait_until(lambda: receiver.accepted("Frozen"), "the batch")
    jvm.wait()
    assert "control" not in last_status(receiver)


def test_format_1_is_read_and_bad_files_block_nothing(spool, receiver):
    flipped = FORMAT_1[:-12] + bytes([FORMAT_1[-12] ^ 1]) + FORMAT_1[-11:]
    for serial, content in enumerate([b"", b"junk" * 50, FORMAT_1[:-1], flipped, FORMAT_1]):
        spool.plant(serial, content)
    (lean_size,) = struct.unpack_from("<I", FORMAT_1, 20)
    spool.plant(5, FORMAT_1[: 40 + lean_size])
    newer = spool.plant(6, b"JPSPOOL2", ".v2")
    writable, link, pipe = (spool.plant(serial, FORMAT_1) for serial in (7, 8, 9))
    writable.chmod(0o666)
    link.symlink_to(shutil.move(link, spool.path / "elsewhere"))
    pipe.unlink()
    os.mkfifo(pipe, 0o600)
    kept = [writable, link, pipe]
    if os.geteuid() == 0:
        kept.append(spool.plant(10, FORMAT_1))
        os.chown(kept[-1], 65534, 65534)

    jvm = spool.start()
    wait_until(lambda: "ignoring files" in jvm.stderr, "a whole round")
    wait_until(lambda: len(receiver.accepted("Frozen")) == 2, "the sound files")
    jvm.wait()
    frozen = [r["type"] for r in receiver.accepted() if r["processUuid"] == "frozen"]
    assert frozen == ["Frozen", "Profile", "Frozen"]
    assert last_status(receiver)["dropped"] == {"spoolFiles": 4}
    assert (spool.files(), newer.exists()) == (kept, True)


def test_a_spooled_batch_that_is_refused_blocks_nothing(spool, receiver):
    receiver.status = 503
    spool.start().wait()
    receiver.status, receiver.script = 200, [200, 400]
    jvm = spool.start("interval=1h")
    wait_until(lambda: not spool.files() and "again" in jvm.stderr, "an empty spool")
    jvm.wait()
    (refused,) = [post.records for post in receiver.posts if post.status == 400]
    assert receiver.accepted("AgentStatus")[-1]["dropped"]["records"] == len(refused)


def test_the_cap_holds_for_the_folder_and_every_loss_is_counted(spool, receiver):
    def overflowed():
        with open(spool.folder / "ledger", "r+b") as ledger:
            fcntl.lockf(ledger, fcntl.LOCK_EX)
            sizes = [path.stat().st_size for path in spool.folder.iterdir()]
        assert sum(-(-size // 4096) * 4096 for size in sizes) <= 128 * 1024
        return all("reached the option disk" in jvm.stderr for jvm in jvms)

    receiver.status = 503
    jvms = [spool.start("disk=128k,wall=1ms,interval=20ms") for _ in range(2)]
    wait_until(spool.files, "batches in the spool")
    wait_until(overflowed, "both JVMs to drop something")
    receiver.status = 200
    wait_until(lambda: all("again" in jvm.stderr for jvm in jvms), "recovery")
    wait_until(lambda: not spool.files(), "an empty spool")
    for jvm in jvms:
        jvm.wait()

    finals = [status for status in receiver.accepted("AgentStatus") if status["final"]]
    lost = sum(status["dropped"]["records"] for status in finals)
    assert lost == sum(status["seq"] + 1 for status in finals) - len(receiver.accepted())
    assert len(receiver.accepted("ProcessInfo")) == 2


def test_past_the_cap_the_oldest_profiles_go_first(spool, receiver):
    """The planted files are for another destination, and have profiles that fill four blocks."""
    header = bytearray(FORMAT_1[:36])
    (lean_size,) = struct.unpack_from("<I", header, 20)
    struct.pack_into("<I", header, 28, 16384)
    lean = FORMAT_1[40 : 40 + lean_size]
    content = header + struct.pack("<I", zlib.crc32(header)) + lean + bytes(16384)
    other = Spool(None, "http://other.invalid", spool.path)
    planted = [other.plant(serial, content) for serial in range(52)]

    receiver.status = 503
    spool.start("disk=1m,interval=1h").wait()
    sizes = [path.stat().st_size for path in planted]
    assert sizes == sorted(sizes)
    assert set(sizes) == {40 + lean_size, len(content)}


@pytest.mark.parametrize("fault", ["open", "link", "missing", "locked", "full"])
def test_with_an_unusable_folder_records_wait_in_memory(spool, receiver, tmp_path, fault):
    launcher = ["prlimit", "--fsize=600"] if fault == "full" else []
    planted = spool.plant(1, FORMAT_1)
    if fault == "open":
        spool.folder.chmod(0o777)
    elif fault == "link":
        spool.folder.symlink_to(spool.folder.rename(tmp_path / "elsewhere"))
    elif fault == "missing":
        spool.path = tmp_path / "no/such"

    receiver.status = 503
    with open(spool.folder / "ledger", "wb") as ledger:
        os.fchmod(ledger.fileno(), 0o600)
        if fault == "locked":
            fcntl.lockf(ledger, fcntl.LOCK_EX)
        jvm = spool.start(launcher=launcher, jvm_flags=["-XX:-UsePerfData"])
        wait_until(lambda: "cannot use the spool" in jvm.stderr, "the complaint")
        receiver.status = 200
        assert jvm.wait().stderr.count("cannot use the spool") == 1

    assert_each_once([r for r in receiver.accepted() if r["processUuid"] != "frozen"], 1)
    assert "spool" in last_status(receiver)["off"]
    assert planted.exists() == (fault in ("open", "link", "missing"))
    assert not (spool.folder / "draft").exists()


def test_a_folder_that_hangs_holds_up_neither_delivery_nor_exit(spool, receiver):
    source = Path(__file__).parent / "support/hang_mkdir.c"
    preload = {"LD_PRELOAD": str(harness.compile_library("hang_mkdir", [source]))}
    receiver.script = [200, 503]
    jvm = spool.start("flush_timeout=3s", env=preload)
    wait_until(lambda: len(receiver.posts) > 10, "deliveries")
    jvm.wait(30)
    assert not spool.folder.exists()
    assert_each_once(receiver.accepted(), 1)
    assert last_status(receiver)["final"]
