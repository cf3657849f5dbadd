"""What --kafka does with no broker to talk to."""

import resource
import secrets
import sqlite3
from contextlib import closing

import pytest

from support import wire
from support.collector import Collector, jvmpulse
from support.kafka import address_of, dropped, figure, fill_outbox, limit_files, reserve_port
from support.waiting import wait_until


@pytest.fixture
def dead():
    with reserve_port() as holder:
        yield address_of(holder)


def serve(folder, *flags):
    place = ["--listen", "127.0.0.1:0", "--data", folder / "data"]
    return jvmpulse("serve", *place, *flags, check=False, timeout=30)


def test_a_broker_that_never_answers_holds_up_nothing(tmp_path):
    with reserve_port() as silent:
        silent.listen()
        flags = ["--kafka", address_of(silent), "--kafka-outbox-size", "1m"]
        with Collector(tmp_path, *flags) as collector:
            for seq in range(40):
                collector.post([wire.note(seq, text=secrets.token_hex(100_000))])
            assert len(collector.records("Note")) == 40
            assert "ok" in collector.get("/healthz")
            orders = wire.post(collector, b"", {"Jvmpulse-Orders": "1 p1"})
            assert orders.body == b"jvmpulse-orders 1 p1\nend\n"
            lost = dropped(collector, "outbox_full")
            assert lost >= 30
            assert figure(collector, "outbox_records") == 40 - lost
            assert figure(collector, "outbox_size_bytes") <= 1 << 20
            assert collector.stderr.count("--kafka-outbox-size") == 1
    assert f"for the next start: {40 - lost}" in collector.stderr
    assert (collector.data / "kafka-outbox.db").stat().st_size <= 1 << 20


def test_the_outbox_takes_only_what_the_store_took_and_outlasts_a_kill(tmp_path, dead):
    with Collector(tmp_path, "--kafka", dead, "--kafka-types", "io, note") as collector:
        assert wire.post(collector, wire.lines([wire.note(0), {"type": "Note"}])).status == 400
        collector.post([wire.note(1), wire.note(2), wire.note(3, type="Notebook")])
        wait_until(lambda: "Connection refused" in collector.stderr, "the cause in the log")
        assert figure(collector, "errors_total") > 0
        collector.kill()
    with Collector(tmp_path, "--kafka", dead) as collector:
        assert figure(collector, "outbox_records") == 2
        second = serve(tmp_path, "--kafka", dead)
        assert second.returncode == 1
        assert "kafka-outbox.db: database is locked" in second.stderr


def test_only_what_the_outbox_holds_is_acknowledged(tmp_path, dead):
    with Collector(tmp_path, "--kafka", dead) as collector:
        repeated = wire.note(0, text=secrets.token_hex(100_000))  # The store keeps one copy.
        taken = fill_outbox(collector, repeated)
        assert taken > 10  # More than fits in the log alone, whose space is used again.
        refusal = wire.post(collector, wire.lines([repeated, wire.note(1)]))
        assert (refusal.status, b"Kafka outbox" in refusal.body) == (503, True)
        assert figure(collector, "outbox_records") == taken
        assert collector.stderr.count("cannot use the Kafka outbox") == 1
        assert len(collector.records("Note")) == 2

        limit_files(collector, resource.RLIM_INFINITY)
        retry = wire.post(collector, wire.lines([repeated, wire.note(1)]))
        assert (retry.status, retry.json["duplicates"]) == (200, 2)
        assert figure(collector, "outbox_records") == taken + 2
        assert dropped(collector, "outbox_failed") == 0
        collector.kill()


def test_strange_types_cannot_crowd_out_the_agents(tmp_path, dead):
    with Collector(tmp_path, "--kafka", dead) as collector:
        bad = ["a b", "..", "__consumer_offsets", "é"]
        types = [*bad, *(f"Type{n}" for n in range(60)), "AgentStatus"]
        collector.post([wire.note(seq, type=name) for seq, name in enumerate(types)])
        assert dropped(collector, "no_topic") == len(bad) + 6
        assert figure(collector, "outbox_records") == 54 + 1
        assert len(collector.records()) == len(types)
        collector.kill()


def test_a_newer_outbox_is_refused_and_left_alone(tmp_path, dead):
    path = tmp_path / "data/kafka-outbox.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    done = serve(tmp_path, "--kafka", dead)
    assert done.returncode == 1
    assert "a newer jvmpulse wrote it" in done.stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--kafka", "", "--kafka takes brokers"),
        ("--kafka", "user:hunter2@127.0.0.1:1", "--kafka-config"),
        ("--kafka-topic-prefix", "a/b", "letters, digits"),
        ("--kafka-topic-prefix", "p_", "--kafka-topic-prefix needs --kafka"),
        ("--kafka-types", ",", "takes record types"),
        ("--kafka-outbox-size", "1k", "1m or more"),
    ],
)
def test_a_wrong_flag_is_named(tmp_path, flag, value, cause):
    done = serve(tmp_path, flag, value)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("hunter2", "expected KEY=VALUE"),
        ("hunter2==", "librdkafka has no setting of that name"),
        ("sasl.pasword=hunter2", "librdkafka has no setting sasl.pasword"),
        ("security.protocol=hunter2", "librdkafka does not support security.protocol"),
        ("sasl.jaas.config=hunter2", "in place of sasl.jaas.config, set sasl.username"),
        ("acks=0", "with this acks, records could be lost"),
    ],
)
def test_a_wrong_setting_is_named_without_its_value(tmp_path, dead, line, cause):
    (tmp_path / "settings").write_text(f"# Kafka\n{line}\n")
    done = serve(tmp_path, "--kafka", dead, "--kafka-config", tmp_path / "settings")
    assert done.returncode == 1
    assert f"line 2: {cause}" in done.stderr
    assert "hunter2" not in done.stderr
