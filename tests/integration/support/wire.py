"""Hand-made records and raw HTTP requests, for tests of the collector alone."""

import http.client
import json
import time
from dataclasses import dataclass
from email.message import Message
from typing import Any

from support.collector import Collector


def now_millis() -> int:
    return int(time.time() * 1000)


def note(seq: int, process: str = "p1", **fields: Any) -> dict[str, Any]:
    """A valid record of a type that the collector does not know."""
    return {
        "type": "Note",
        "schema": 1,
        "epochMillis": now_millis(),
        "processUuid": process,
        "seq": seq,
        "host": "box",
        "service": "shop",
        **fields,
    }


def lines(records: list[dict[str, Any]]) -> bytes:
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


def connect(collector: Collector) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", collector.port, timeout=60)


def send(
    collector: Collector,
    method: str,
    path: str,
    body: Any = None,
    headers: dict[str, str] | None = None,
) -> Reply:
    """Returns the reply whatever its status. A body that is an iterator goes in chunks."""
    connection = connect(collector)
    try:
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
    finally:
        connection.close()


def post(collector: Collector, body: Any, headers: dict[str, str] | None = None) -> Reply:
    return send(collector, "POST", "/v1/records", body, headers)
