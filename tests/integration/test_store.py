"""What `jvmpulse serve` keeps, what it removes, and when it refuses to start."""

import contextlib
import json
import random
import resource
import signal
import sqlite3
from pathlib import Path

import pytest

from support.collector import Collector, jvmpulse
from support.waiting import wait_until
from support.wire import bulky, lines, note, now_millis, post, send

MIB = 1 << 20
HOUR = 3_600_000
FIXTURES = Path(__file__).parent / "fixtures"


def disk_bytes(collector):
    return sum(file.stat().st_size for file in collector.data.iterdir())


def record_bytes(collector):
    return disk_bytes(collector) - (collector.data / "jvmpulse.db-reserve").stat().st_size


def write_database(folder, script):
    folder.mkdir()
    with contextlib.closing(sqlite3.connect(folder / "jvmpulse.db")) as database:
        database.executescript(script)


def serve(data, *flags):
    return jvmpulse("serve", "--listen", "127.0.0.1:0", "--data", data, *flags, check=False)


def test_an_acknowledged_record_survives_a_kill_and_is_never_replaced(tmp_path):
    first = note(0, type="AgentStatus", final=True)
    with Collector(tmp_path) as collector:
        collector.post([first])
        processes = collector.processes()
        collector.kill()
    with Collector(tmp_path) as collector:
        assert post(collector, lines([first | {"final": False}])).json["duplicates"] == 1
        assert collector.records() == [first]
        assert collector.processes() == processes


def test_ranges_and_filters_hold_across_hours_and_changes_of_identity(fresh_collector):
    base = (now_millis() // HOUR - 5) * HOUR
    records = [
        note(0, startMillis=base - 1),
        note(1, startMillis=base, appId="app", executor="7", labels={"zone": "a"}),
        note(2, startMillis=base + 1, type="Other"),
        note(3, startMillis=base + 3 * HOUR, role="driver"),
    ]
    fresh_collector.post(records[::-1])

    def found(where=None, **parameters):
        text = fresh_collector.get("/v1/records", where, **parameters)
        return [json.loads(line)["seq"] for line in text.splitlines()]

    assert found() == [0, 1, 2, 3]
    assert found(**{"from": base, "to": base + 3 * HOUR}) == [1, 2]
    assert found(type="Other") == [2]
    assert found({"appId": ""}) == [0, 2, 3]
    assert found({"appId": "app", "executor": "7", "label.zone": "a"}) == [1]
    assert found({"role": "driver", "host": "box", "service": "shop"}) == [3]


def test_similar_records_share_their_bytes(tmp_path):
    same = random.Random(1).randbytes(1000).hex()
    body = lines([note(seq, same=same) for seq in range(2000)])
    with Collector(tmp_path) as collector:
        assert post(collector, body).json["stored"] == 2000
    assert record_bytes(collector) < len(body) / 10


def test_max_size_holds_after_every_batch_and_keeps_the_newest(tmp_path):
    with Collector(tmp_path, "--max-size", "2m") as collector:
        for first in range(0, 200, 10):
            collector.post([bulky(seq) for seq in range(first, first + 10)])
            assert disk_bytes(collector) <= 2 * MIB
    # Without a limit, so that the regular trim removes nothing while the records are read.
    with Collector(tmp_path) as collector:
        kept = [record["seq"] for record in collector.records()]
    assert len(kept) > 30
    assert kept == list(range(200 - len(kept), 200))


def test_retain_removes_old_records_and_frees_the_disk(tmp_path):
    old = now_millis() - 2 * HOUR
    info = note(0, "lasting", type="ProcessInfo", pid=42, epochMillis=old)
    recent = note(1, "lasting")
    with Collector(tmp_path) as collector:
        collector.post([info, recent] + [bulky(seq, epochMillis=old) for seq in range(60)])
    assert record_bytes(collector) > MIB
    with Collector(tmp_path, "--retain", "1h") as collector:
        wait_until(lambda: collector.records() == [recent], "the old records to go")
        wait_until(lambda: record_bytes(collector) < MIB / 4, "the disk to be freed")
        assert post(collector, lines([info | {"processUuid": "gone"}])).json["expired"] == 1
        assert [process["info"] for process in collector.processes()] == [info]


def test_a_clock_that_is_ahead_does_not_defeat_retain(tmp_path):
    with Collector(tmp_path, "--retain", "1s") as collector:
        assert post(collector, lines([note(0, epochMillis=now_millis() + HOUR)])).json["stored"]
        wait_until(lambda: collector.records() == [], "the record to go")


def test_a_failed_write_asks_for_a_retry_and_harms_nothing(fresh_collector):
    first = note(1000)
    fresh_collector.post([first])
    body = lines([bulky(seq) for seq in range(60)])
    pid = fresh_collector.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (MIB, usual[1]))

    reply = post(fresh_collector, body)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "5")
    assert send(fresh_collector, "GET", "/healthz").status == 503
    assert fresh_collector.records() == [first]

    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    assert post(fresh_collector, body).json["stored"] == 60
    assert send(fresh_collector, "GET", "/healthz").status == 200


def test_a_version_1_store_opens_and_takes_more(tmp_path):
    write_database(tmp_path / "data", (FIXTURES / "store-v1.sql").read_text())
    posted = (FIXTURES / "store-v1.jsonl").read_bytes()
    records = [json.loads(line) for line in posted.splitlines()]
    with Collector(tmp_path, "--retain", "off") as collector:
        assert collector.records() == records
        assert collector.profile("cpu").total == 50_000_000
        [process] = collector.processes(service="shop")
        assert (process["status"], process["info"]) == ("exited", records[0])

        later = records[-1] | {"seq": 100}
        reply = post(collector, posted + lines([later])).json
        assert (reply["stored"], reply["duplicates"]) == (1, len(records))
        assert collector.records() == [*records, later]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("PRAGMA application_id = 0x4A564D50; PRAGMA user_version = 999", "a newer jvmpulse"),
        ("CREATE TABLE orders (id)", "another program's database"),
    ],
    ids=["newer", "foreign"],
)
def test_a_database_that_it_cannot_read_is_refused_untouched(tmp_path, script, cause):
    write_database(tmp_path / "data", script)
    before = (tmp_path / "data/jvmpulse.db").read_bytes()
    done = serve(tmp_path / "data")
    assert done.returncode == 1
    assert cause in done.stderr
    assert (tmp_path / "data/jvmpulse.db").read_bytes() == before


def test_the_store_is_private_and_sigint_closes_it(fresh_collector):
    fresh_collector.process.send_signal(signal.SIGINT)
    assert fresh_collector.process.wait(30) == 0
    modes = {file.name: file.stat().st_mode & 0o777 for file in fresh_collector.data.iterdir()}
    assert modes == {"jvmpulse.db": 0o600, "jvmpulse.db-reserve": 0o600}


def test_a_busy_port_is_named(fresh_collector, tmp_path):
    address = f"127.0.0.1:{fresh_collector.port}"
    done = serve(tmp_path / "second", "--listen", address)
    assert done.returncode == 1
    assert f"cannot listen on {address}: Address already in use" in done.stderr


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    done = serve(tmp_path / "file/data")
    assert done.returncode == 1
    assert f"{tmp_path}/file/data: Not a directory" in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--listen", "0.0.0.0:0"], "--allow-anonymous"),
        (["--listen", "4747"], "HOST:PORT"),
        (["--retain", "soon"], "'soon'"),
        (["--max-size", "1k"], "1m or more"),
        (["--max-size"], "needs a value"),
        (["--colour"], "--colour"),
        (["extra"], "'extra'"),
    ],
)
def test_a_wrong_call_exits_with_2(tmp_path, flags, cause):
    # No collector can start on this folder, so a check that lets the call pass serves nobody.
    (tmp_path / "file").touch()
    done = serve(tmp_path / "file", *flags)
    assert done.returncode == 2
    assert cause in done.stderr
