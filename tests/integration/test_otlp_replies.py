"""How the agent takes an OTLP receiver's replies, and what it does with headers."""

import gzip
import json

import pytest

from support.access import make_certificate
from support.jvm import read_records
from support.otlp import METRICS, PROFILES, Gate, Reply
from support.pyroscope import message_fields
from support.receiver import Receiver
from support.waiting import wait_until

pytestmark = pytest.mark.one_jdk

OFTEN = "file=out.jsonl,interval=100ms,wall=10ms"
USUAL_HEADERS = {
    "Accept",
    "Content-Encoding",
    "Content-Length",
    "Content-Type",
    "Host",
    "User-Agent",
}


@pytest.fixture
def gate():
    with Gate() as running:
        yield running


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def partial_success(rejected, message):
    return Reply(200, field(1, bytes([1 << 3, rejected]) + field(2, message)))


def last_status(jvm):
    path = jvm.cwd / "out.jsonl"
    records = map(json.loads, path.read_bytes().split(b"\n")[:-1] if path.exists() else [])
    return [{"dropped": {}, "off": {}}, *(r for r in records if r["type"] == "AgentStatus")][-1]


def test_only_the_protocols_statuses_are_retried(java, gate):
    gate.script[METRICS] = [Reply(429, retry_after=1), Reply(), Reply(503), Reply()]
    gate.script[PROFILES] = [Reply(status) for status in (502, 400, 504, 401, 413, 500, 302)]
    jvm = java.start("Attached", options=f"otlp={gate.url},{OFTEN}")
    wait_until(lambda: min(len(gate.knocks[path]) for path in (METRICS, PROFILES)) >= 8, "posts")
    jvm.wait()
    first, second, third, fourth, fifth, *_ = gate.knocks[METRICS]
    assert first.body == second.body != third.body == fourth.body != fifth.body
    assert second.arrived - first.arrived >= 1
    bodies = [knock.body for knock in gate.knocks[PROFILES][:8]]
    assert [bodies.index(body) for body in bodies] == [0, 0, 2, 2, 4, 5, 6, 7]
    assert last_status(jvm)["dropped"] == {"profiles": 5, "records": 5}


def test_partial_success_is_counted_and_not_repeated(java, gate):
    gate.script[METRICS] = [partial_success(7, b"too\nold"), partial_success(2, b"again")]
    gate.script[PROFILES] = [partial_success(1, b""), Reply(200, b"<html>")]
    jvm = java.start("Attached", options=f"otlp={gate.url},{OFTEN}")
    wait_until(lambda: min(len(gate.knocks[path]) for path in (METRICS, PROFILES)) >= 3, "posts")
    result = jvm.wait()
    assert last_status(jvm)["dropped"] == {"otlpPoints": 9, "profiles": 1, "records": 1}
    assert sorted(result.stderr.splitlines()) == [
        "jvmpulse: the OTLP receiver rejected some metrics (too old)",
        "jvmpulse: the OTLP receiver rejected some profiles (it gave no reason)",
    ]
    for knocks in gate.knocks.values():
        assert len({knock.body for knock in knocks}) == len(knocks)


def test_throttled_profiles_do_not_hold_up_metrics(java, gate):
    gate.always[PROFILES] = Reply(429, retry_after=300)
    jvm = java.start("Attached", options=f"otlp={gate.url},{OFTEN}")
    wait_until(lambda: "otlpProfiles" in last_status(jvm)["off"], "the throttle")
    before = len(gate.knocks[METRICS])
    wait_until(lambda: len(gate.knocks[METRICS]) >= before + 5, "more metrics")
    assert len(gate.knocks[PROFILES]) == 1
    assert "otlp" not in last_status(jvm)["off"]
    assert f"records not delivered to {gate.url}{PROFILES}" in jvm.wait().stderr


def dictionary_of(knock):
    return message_fields(message_fields(gzip.decompress(knock.body))[2][0])


class CpuThrottle(Gate):
    def answer(self, path, knock):
        reply = super().answer(path, knock)
        return Reply(429) if path == PROFILES and b"cpu" in dictionary_of(knock)[5] else reply


def test_a_throttled_kind_holds_up_no_other(java):
    with CpuThrottle() as gate:
        options = f"otlp={gate.url},cpu=1ms,{OFTEN}"
        jvm = java.start("Attached", options=options)
        jvm.order("work")
        records = read_records(jvm.wait().cwd / "out.jsonl", "Profile")
    kinds = [record["kind"] for record in records if record["samples"]]
    taken = [knock for knock in gate.knocks[PROFILES] if b"cpu" not in dictionary_of(knock)[5]]
    assert kinds.count("cpu") > 0
    assert len(taken) == len(kinds) - kinds.count("cpu")
    # The receiver's own decoder does not tell ids of zeros from missing ones.
    for knock in taken:
        assert dictionary_of(knock)[4] == [field(1, bytes(16)) + field(2, bytes(8))]


def test_credentials_go_only_where_they_belong(java, tmp_path):
    authority, _ = make_certificate(tmp_path / "authority.crt")
    certificate = make_certificate(tmp_path / "own.crt", "IP:127.0.0.1", authority)
    headers = [
        "x-tenant=Blue%20hush-1",
        "x-split=hush-2%0D%0AX-Injected:%201",
        "x-nul=hush-3%00",
        "bad name=hush-4",
        "hush-5",
        "content-type=text/plain",
        "x-empty=",
    ]
    with Gate(tls=certificate) as gate, Receiver() as collector:
        gate.always[METRICS] = Reply(403, field(2, b"who is hush-1?"))
        jvm = java.start(
            "Attached",
            options=f"otlp={gate.url},collector={collector.url},ca_file={authority},{OFTEN}",
            jvm_flags=["-Dotel.exporter.otlp.headers=a=hush-6,b=hush-7"],
            env={"OTEL_EXPORTER_OTLP_HEADERS": ",".join(headers), "JVMPULSE_TOKEN": "t" * 32},
        )
        wait_until(lambda: "otlp" in last_status(jvm)["off"], "the refusal")
        result = jvm.wait()
        assert collector.accepted("ProcessInfo")
    for knock in gate.knocks[METRICS] + gate.knocks[PROFILES]:
        assert set(knock.headers) - USUAL_HEADERS == {"x-empty", "x-tenant"}
        assert knock.headers["x-tenant"] == "Blue hush-1"
        assert knock.headers["Content-Type"] == "application/x-protobuf"
    assert "item 2 of OTEL_EXPORTER_OTLP_HEADERS is ignored" in result.stderr
    assert "HTTP 403 who is ******?" in result.stderr
    assert "hush" not in result.stderr + str(read_records(result.cwd / "out.jsonl"))
