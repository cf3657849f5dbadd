"""Records on a real Kafka broker, read back with kcat, and /metrics under promtool."""

import secrets
import signal
import sqlite3
import subprocess
import zlib
from collections import Counter
from contextlib import closing

import pytest

from support import wire
from support.clickhouse import ClickHouse
from support.collector import Collector
from support.kafka import (
    MAX_MESSAGE_BYTES,
    PASSWORD,
    USER,
    Broker,
    address_of,
    dropped,
    figure,
    fill_outbox,
    reserve_port,
    wait_until_published,
)
from support.paths import CACHE
from support.waiting import wait_until

pytestmark = pytest.mark.all_only

IDENTITY = "host processUuid appId tag cluster"
METHOD = "epochMillis processName className methodName metricName metricValue"
MEMORY = " ".join(
    f"{area}Memory{size}"
    for area in ("heap", "nonHeap")
    for size in ("TotalUsed", "Committed", "Max")
)
JVM_PROFILER_FIELDS = {
    "CpuAndMemory": "epochMillis name processCpuLoad systemCpuLoad processCpuTime vmRSS vmHWM "
    f"vmSize vmPeak gc memoryPools bufferPools {MEMORY}",
    "IO": "epochMillis name self stat",
    "ProcessInfo": "epochMillis name agentVersion xmxBytes appJar appClass cmdline "
    "jvmInputArguments jvmClassPath",
    "ThreadInfo": "epochMillis name liveThreadCount peakThreadCount totalStartedThreadCount "
    "newThreadCount",
    "MethodDuration": METHOD,
    "MethodArgument": METHOD,
    "Stacktrace": "name startEpoch endEpoch threadName threadState count stacktrace",
}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


def publisher(folder, broker, prefix, *flags):
    return Collector(folder, "--kafka", broker.address, "--kafka-topic-prefix", prefix, *flags)


def numbers(broker, topic):
    return sorted(record["seq"] for record in broker.read(topic))


def notes(first, end):
    return [wire.note(seq) for seq in range(first, end)]


@pytest.mark.one_jdk
def test_a_jvms_records_arrive_with_jvm_profilers_fields(java, broker, tmp_path):
    with publisher(tmp_path, broker, "jvm_", "--kafka-stacktrace") as collector:
        options = f"collector={collector.url},interval=200ms,wall=20ms"
        options += ",label.tag=nightly,label.cluster=east"
        options += ",methods=*.Bystander.main,arguments=*.Bystander.main:0"
        with java.start("Bystander", options=options, jvm_flags=["-Xmx128m"]) as jvm:
            jvm.wait_for_output("ready")
            wait_until(lambda: len(collector.records("Profile")) > 5, "some profiles")
            jvm.wait()
        wait_until_published(collector)
        stored = collector.records()

    types = {record["type"] for record in stored} | {"Stacktrace"}
    assert broker.topics("jvm_") == {f"jvm_{name}" for name in types}
    published = {name: broker.read(f"jvm_{name}") for name in types}
    for record in stored:
        assert any(record.items() <= copy.items() for copy in published[record["type"]])
    for name, fields in JVM_PROFILER_FIELDS.items():
        for record in published[name]:
            assert set(f"{IDENTITY} {fields}".split()) - set(record) == set(), name
            assert (record["tag"], record["cluster"], record["appId"]) == ("nightly", "east", None)
            assert record.get("name", record.get("processName")).startswith(f"{jvm.process.pid}@")
    main = [r["stacktrace"] for r in published["Stacktrace"] if r["threadName"] == "main"]
    assert any(len(stack) > 1 and stack[-1].endswith(".Bystander.main") for stack in main)


def test_stacktrace_records_are_leaf_first_and_count_periods(broker, tmp_path):
    wall = wire.small_profile(1, "wall", ["A.a", 'B."b"', "read"]) | {"period": 10}
    with publisher(tmp_path, broker, "st_", "--kafka-types", "Stacktrace") as collector:
        collector.post([wire.note(0, type="ProcessInfo", name="7@box")])
        collector.post([wall, wire.small_profile(2, "cpu", ["x", "y", "z"])])
        repeats = [{"kind": "calls.wall"}, {"type": "SlowCalls", "calls": []}]
        collector.post([wall | fields | {"seq": seq} for seq, fields in enumerate(repeats, 3)])
        wait_until_published(collector)
    assert broker.topics("st_") == {"st_Stacktrace"}
    keys = ("name", "threadName", "threadState", "count", "stacktrace")
    assert [[record[key] for key in keys] for record in broker.read("st_Stacktrace")] == [
        ["7@box", "main", "RUNNABLE", 7, ['B."b"', 'B."b"', "A.a"]],
        ["7@box", "io", "RUNNABLE", 3, ["A.a"]],
    ]


def test_a_profile_that_expands_without_end_is_cut_and_counted(broker, tmp_path):
    deep = wire.small_profile(1, "wall", ["x" * 500_000, "b", "c"])
    deep |= {"nodes": " ".join(["1 0 0"] * 1000), "samples": "1000 0 1 1 999 0 1 1"}
    with publisher(tmp_path, broker, "deep_", "--kafka-types", "Stacktrace") as collector:
        collector.post([deep])
        collector.post([wire.small_profile(2, "wall", ["a", "b", "c"])])
        wait_until_published(collector)
        assert dropped(collector, "too_large") == 2
    assert numbers(broker, "deep_Stacktrace") == [2, 2]


def test_only_the_records_that_cannot_be_published_are_dropped(broker, tmp_path):
    batch = notes(0, 100)
    batch[10]["type"] = "no such/topic"
    batch[20]["text"] = secrets.token_hex(MAX_MESSAGE_BYTES)
    batch[30]["text"] = "fits once compressed " * 100_000
    with publisher(tmp_path, broker, "size_") as collector:
        collector.post(batch)
        wait_until_published(collector)
        assert (dropped(collector, "no_topic"), dropped(collector, "too_large")) == (1, 1)
        assert figure(collector, "published_records_total") == 98
        assert "over the size limit for the topic size_Note" in collector.stderr
        assert "'no such/topic'" in collector.stderr
    assert numbers(broker, "size_Note") == sorted(set(range(100)) - {10, 20})


def test_a_missing_topic_holds_up_no_other_and_gets_its_records_later(broker, tmp_path):
    settings = tmp_path / "settings"
    settings.write_text(
        "allow.auto.create.topics=false\ntopic.metadata.propagation.max.ms=100\n"
        "topic.metadata.refresh.interval.ms=500\n"
    )
    broker.create("late_Note")
    with publisher(tmp_path, broker, "late_", "--kafka-config", str(settings)) as collector:
        collector.post([wire.note(0, type="Other")])
        wait_until(lambda: "cannot publish to late_Other" in collector.stderr, "the refusal")
        collector.post(notes(1, 4))
        wait_until(lambda: figure(collector, "outbox_records") == 1, "the other topic's records")
        assert numbers(broker, "late_Note") == [1, 2, 3]
        broker.create("late_Other")
        wait_until_published(collector)
    assert numbers(broker, "late_Other") == [0]


def test_sasl_over_tls_and_a_wrong_password_loses_nothing(broker, tmp_path):
    settings = tmp_path / "settings"
    flags = ["--kafka", broker.secure_address, "--kafka-config", str(settings)]
    lines = ["\ufeffsecurity.protocol = SASL_SSL", f"ssl.ca.location={broker.authority}", ""]
    lines += ["sasl.mechanism=PLAIN", f"sasl.username={USER}"]
    settings.write_text("\r\n".join([*lines, "sasl.password=hunter2"]), "utf-8")
    with Collector(tmp_path, *flags) as collector:
        collector.post(notes(0, 3))
        wait_until(lambda: "Authentication failed" in collector.stderr, "the refusal")
    assert "hunter2" not in collector.stderr
    settings.write_text("\r\n".join([*lines, f"sasl.password={PASSWORD}"]), "utf-8")
    with Collector(tmp_path, *flags) as collector:
        wait_until_published(collector)
    assert numbers(broker, "Note") == [0, 1, 2]


def test_an_outbox_of_format_1_is_published_around_its_damage(broker, tmp_path):
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data/kafka-outbox.db")) as database, database:
        database.executescript(
            "CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, type TEXT NOT NULL,"
            " records INTEGER NOT NULL, plain_bytes INTEGER NOT NULL, lines BLOB NOT NULL);"
            "CREATE INDEX chunks_by_type ON chunks (type, id, records); PRAGMA user_version = 1"
        )
        for first, cut in ((0, None), (2, -9), (4, None)):
            lines = wire.lines(notes(first, first + 2))
            row = (len(lines), zlib.compress(lines)[:cut])
            database.execute("INSERT INTO chunks VALUES (NULL, 'Note', 2, ?, ?)", row)
    with publisher(tmp_path, broker, "old_") as collector:
        wait_until_published(collector)
        assert dropped(collector, "outbox_failed") == 2
    assert numbers(broker, "old_Note") == [0, 1, 4, 5]


def test_a_batch_that_the_outbox_refused_is_published_on_its_retry(broker, tmp_path):
    large = wire.note(0, type="Large", text=secrets.token_hex(100_000))
    batch = wire.lines([large, *notes(1, 4)])
    with reserve_port() as dead, Collector(tmp_path, "--kafka", address_of(dead)) as collector:
        fill_outbox(collector, large)
        assert wire.post(collector, batch).status == 503
        collector.kill()
    with publisher(tmp_path, broker, "retry_") as collector:
        assert wire.post(collector, batch).json["duplicates"] == 4
        wait_until_published(collector)
    assert numbers(broker, "retry_Note") == [1, 2, 3]


def test_records_are_published_beside_clickhouse_too(broker, tmp_path):
    with (
        ClickHouse(tmp_path / "engine") as engine,
        publisher(tmp_path / "collector", broker, "ch_", "--store", engine.store()) as collector,
    ):
        collector.post(notes(0, 5))
        wait_until_published(collector)
        assert len(collector.records("Note")) == 5
        check_with_promtool(collector)
    assert numbers(broker, "ch_Note") == list(range(5))


def check_with_promtool(collector):
    def check(text):
        command = [CACHE / "promtool/promtool", "check", "metrics"]
        return subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)

    text = collector.get("/metrics")
    assert "jvmpulse_kafka_dropped_records_total{" in text
    done = check(text)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert check(text.replace("_total", "")).returncode != 0


def test_metrics_pass_promtool(broker, tmp_path):
    with publisher(tmp_path, broker, "prom_") as collector:
        collector.post(notes(0, 5))
        assert wire.post(collector, b"not a record").status == 400
        assert len(collector.processes()) == 1
        wait_until_published(collector)
        check_with_promtool(collector)


def test_nothing_is_lost_when_the_broker_and_the_collector_are_killed(broker, tmp_path):
    with (
        publisher(tmp_path / "steady", broker, "steady_") as steady,
        publisher(tmp_path / "killed", broker, "killed_") as killed,
    ):

        def post(first, end):
            for collector in (steady, killed):
                collector.post(notes(first, end))
                assert len(collector.records("Note")) == end

        post(0, 100)
        wait_until_published(steady)
        wait_until_published(killed)
        broker.process.send_signal(signal.SIGSTOP)  # What is sent now is never confirmed.
        post(100, 200)
        broker.kill()
        post(200, 300)
        assert figure(steady, "outbox_records") == 200
        killed.kill()
        broker.start()
        with publisher(tmp_path / "killed", broker, "killed_") as again:
            again.post(notes(300, 400))
            steady.post(notes(300, 400))
            wait_until_published(again)
            wait_until_published(steady)
    for topic in ("steady_Note", "killed_Note"):
        copies = Counter(numbers(broker, topic))
        assert set(copies) == set(range(400))
        assert {copies[seq] for seq in range(100)} == {1}
