"""Exactly once: known call counts, sent over a bad network to a collector that keeps dying."""

import os
import random
import time

import pytest

from support.collector import jvmpulse
from support.faults import FAULTS, FaultyProxy
from support.jvm import read_records
from support.waiting import wait_until

pytestmark = pytest.mark.one_jdk

SEED = int(os.environ.get("JP_SEED", "1"))
OPTIONS = "interval=500ms,method_window=1s,file=out,methods=jvmpulse.harness.Ledger.post"


class Sender:
    """A JVM, and the calls that it has been told to make."""

    def __init__(self, java, proxy, service, options=""):
        self.service = service
        self.calls = 0
        self.jvm = java.start(
            "Ledger", options=f"{OPTIONS},collector={proxy.url},service={service}{options}"
        )
        self.jvm.wait_for_output("ready")

    def call(self, count):
        self.calls += count
        self.jvm.send_line(f"call {count}")

    def is_idle(self):
        return self.calls == 0 or f"calls={self.calls}\n" in self.jvm.stdout

    def finish(self):
        assert self.jvm.wait().measured["calls"] == self.calls

    def written(self):
        return read_records(self.jvm.cwd / "out")


def run_until(condition, senders, proxy, dice):
    deadline = time.monotonic() + 300
    while not condition():
        assert not proxy.errors
        assert time.monotonic() < deadline, proxy.happened
        for sender in filter(Sender.is_idle, senders):
            sender.call(dice.randint(1, 200))
        time.sleep(0.05)


def assert_exact(collector, sender):
    stored = collector.records(service=sender.service)
    assert sorted(stored, key=lambda record: record["seq"]) == sender.written()
    assert sum(row["count"] for row in collector.methods(service=sender.service)) == sender.calls
    counts = [each["metricValue"] for each in stored if each.get("metricName") == "duration.count"]
    assert sum(counts) == sender.calls
    [process] = collector.processes(service=sender.service)
    assert process["status"] == "exited"
    assert "records" not in process["agentStatus"]["dropped"]


def test_counts_are_exact_through_every_fault(java, tmp_path, request):
    kills = 60 if request.config.getoption("--all") else 20
    dice = random.Random(SEED)
    spool = f",spool={tmp_path}/spool"
    with FaultyProxy(tmp_path / "collector", SEED) as proxy:
        steady = [Sender(java, proxy, f"steady-{i}") for i in range(3)]
        leaver = Sender(java, proxy, "leaver", spool)
        run_until(lambda: proxy.kills >= kills // 2, [*steady, leaver], proxy, dice)

        proxy.switch("down")
        leaver.call(77)
        leaver.finish()
        assert proxy.happened["refused"] > 0
        assert len(proxy.collector.records(service="leaver")) < len(leaver.written())

        proxy.switch("faulty")
        heir = Sender(java, proxy, "heir", spool)
        heir.call(1)
        run_until(lambda: proxy.kills >= kills, [*steady, heir], proxy, dice)

        proxy.switch("healthy")
        for sender in [*steady, heir]:
            sender.finish()

        assert [fault for fault in FAULTS if not proxy.happened[fault]] == []
        for sender in [*steady, leaver, heir]:
            assert_exact(proxy.collector, sender)


def test_posts_and_imports_of_the_same_records_count_once(java, tmp_path):
    with FaultyProxy(tmp_path / "collector", SEED) as proxy:
        collector = proxy.collector
        proxy.switch("healthy")
        sender = Sender(java, proxy, "mixed")
        sender.call(100)
        wait_until(collector.methods, "the first calls to arrive")
        proxy.switch("down")
        sender.call(50)
        sender.finish()
        posted, written = len(collector.records()), sender.written()
        assert 0 < posted < len(written)

        def run_import():
            return jvmpulse("import", sender.jvm.cwd / "out", "--to", collector.url).stdout

        assert run_import() == f"{len(written) - posted} stored, {posted} duplicate, 0 expired\n"
        processes = collector.processes()
        collector.post(written[::-1] * 2)
        assert run_import() == f"0 stored, {len(written)} duplicate, 0 expired\n"
        assert collector.processes() == processes
        assert_exact(collector, sender)
