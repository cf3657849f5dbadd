"""The collector's HTTP interface: batches, limits, errors, and guards against other web sites."""

import gzip
import http.client
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.collector import Collector
from support.wire import connect, lines, note, post, send

MIB = 1 << 20
GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("name", "encode", "headers"),
    [
        ("plain", lambda text: text, {}),
        ("gzip", gzip.compress, GZIP),
        ("gzip without the header", gzip.compress, {}),
        ("two members", lambda text: gzip.compress(text[:50]) + gzip.compress(text[50:]), GZIP),
        ("windows", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n\r\n"), {}),
        ("no last newline", bytes.rstrip, {}),
        ("chunked", lambda text: iter([text[:50], text[50:]]), {}),
    ],
)
def test_a_batch_reads_back_with_its_unknown_type_and_fields(collector, name, encode, headers):
    records = [note(seq, name, future={"text": "'é\n<b>", "list": [0.5, None]}) for seq in range(3)]
    reply = post(collector, encode(lines(records)), headers)
    assert reply.json == {"version": 1, "stored": 3, "duplicates": 0, "expired": 0}
    assert collector.records(process=name) == records


def test_batches_that_race_are_stored_once(collector):
    body = lines([note(seq, "race") for seq in range(200)])
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: post(collector, body).json, range(8)))
    assert sum(reply["stored"] for reply in replies) == 200
    assert sum(reply["duplicates"] for reply in replies) == 7 * 200
    assert len(collector.records(process="race")) == 200


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{oops", "not valid JSON"),
        (b'{"a": "\xff"}', "not valid JSON"),
        (b"[" * 5000, "depth"),
        (b"[1]", "object"),
        (lines([note(-1)]), "seq"),
        (lines([note(1, type="Profile")]), "kind"),
    ],
    ids=["syntax", "utf8", "nesting", "array", "field", "content"],
)
def test_a_bad_line_is_named_and_nothing_is_stored(collector, line, cause):
    reply = post(collector, lines([note(0, "bad")]) + b"\n" + line)
    assert reply.status == 400
    assert reply.json["error"].startswith("line 3: ")
    assert cause in reply.json["error"]
    assert collector.records(process="bad") == []
    assert collector.processes(process="bad") == []


@pytest.mark.parametrize(
    ("make_body", "headers", "status", "cause"),
    [
        (lambda: gzip.compress(lines([note(0)]))[:-4], GZIP, 400, "ends early"),
        (lambda: lines([note(0)]), GZIP, 400, "gzip"),
        (lambda: b"x", {"Content-Encoding": "br"}, 415, "'br'"),
        (lambda: None, {"Content-Length": str(16 * MIB + 1)}, 413, "16 MiB"),
        (lambda: iter([b"\n" * MIB] * 17), {}, 413, "16 MiB"),
        (lambda: gzip.compress(b"\n" * MIB) * 65, GZIP, 413, "64 MiB"),
        (lambda: gzip.compress(b"x" * MIB) * 17, GZIP, 413, "line 1: "),
    ],
    ids=["cut", "not gzip", "encoding", "length", "chunks", "inflated", "line"],
)
def test_a_body_that_cannot_be_taken_names_the_cause(collector, make_body, headers, status, cause):
    reply = post(collector, make_body(), headers)
    assert reply.status == status
    assert cause in reply.json["error"]


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/v1/%FFnothing", 404, "nothing"),
        ("DELETE", "/v1/records", 405, "POST, GET"),
        ("GET", "/v1/profile?colour=red", 400, "colour"),
        ("GET", "/v1/records?type=Note%00x", 400, "NUL"),
        ("GET", "/v1/records?" + "to=1&" * 1025, 400, "1024 parameters"),
    ],
    ids=["path", "method", "parameter", "nul", "parameters"],
)
def test_a_wrong_request_gets_a_json_error(collector, method, path, status, cause):
    reply = send(collector, method, path)
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json")
    assert cause in reply.json["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
)
def test_another_site_can_neither_read_nor_post(collector, headers):
    assert send(collector, "GET", "/v1/processes", None, headers).status == 403
    assert post(collector, None, headers).status == 403


def test_an_allowed_host_is_answered(tmp_path):
    with Collector(tmp_path, "--allow-host", "profiles.example") as collector:
        headers = {"Host": "Profiles.Example", "Origin": "https://profiles.example"}
        assert send(collector, "GET", "/v1/processes", None, headers).json == []


def test_the_page_comes_with_a_strict_policy(collector):
    reply = send(collector, "GET", "/")
    assert reply.headers.get_content_type() == "text/html"
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert "unsafe" not in reply.headers["Content-Security-Policy"]
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_health_and_metrics_describe_the_collector(fresh_collector):
    body = lines([note(0), note(1), note(1), note(2, epochMillis=1)])
    post(fresh_collector, body)
    post(fresh_collector, b"?")
    assert send(fresh_collector, "GET", "/healthz").json == {"status": "ok"}
    assert set(fresh_collector.get("/metrics").splitlines()) >= {
        f"jvmpulse_ingest_bytes_total {len(body)}",
        'jvmpulse_ingest_records_total{outcome="stored"} 2',
        'jvmpulse_ingest_records_total{outcome="duplicate"} 1',
        'jvmpulse_ingest_records_total{outcome="expired"} 1',
        'jvmpulse_http_requests_total{route="ingest",code="400"} 1',
    }


def begin_long_reply(collector):
    """A reply far larger than any socket buffer, of which nothing is read yet."""
    batch = lines([note(seq, padding="x" * (MIB // 4)) for seq in range(100)])
    assert post(collector, gzip.compress(batch, 1)).json["stored"] == 100
    connection = connect(collector)
    connection.request("GET", "/v1/records?where=process%3Dp1")
    return connection, connection.getresponse()


def test_a_stalled_reader_holds_up_no_batch(fresh_collector):
    connection, reply = begin_long_reply(fresh_collector)
    assert post(fresh_collector, lines([note(0, "p2")])).json["stored"] == 1
    assert reply.read().count(b"\n") == 100
    connection.close()


def test_stopping_cuts_a_reply_so_that_it_does_not_look_whole(fresh_collector):
    connection, reply = begin_long_reply(fresh_collector)
    fresh_collector.stop()
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        reply.read()
    connection.close()


def test_readers_that_leave_give_their_turn_back(fresh_collector):
    connection, reply = begin_long_reply(fresh_collector)
    for _ in range(10):
        reply.close()
        connection.close()
        connection.request("GET", "/v1/records")
        reply = connection.getresponse()
        assert reply.status == 200
    connection.close()
