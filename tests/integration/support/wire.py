"""Synthetic records and raw HTTP requests, for tests of the collector alone."""

import http.client
import json
import random
import ssl
import time
from dataclasses import dataclass
from email.message import Message
from typing import Any

from support.collector import Collector


def now_millis() -> int:
    return int(time.time() * 1000)


_LOADED_MILLIS = now_millis()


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


def bulky(seq: int, **fields: Any) -> dict[str, Any]:
    """A record that takes about 32 KiB however it is packed."""
    return note(seq, noise=random.Random(seq).randbytes(30_000).hex(), **fields)


def small_profile(seq: int, kind: str, frames: list[str]) -> dict[str, Any]:
    """Ten seconds in which, of frames a, b and c, a;b;b weighs 70 on the CPU and a;c 30 off it."""
    return note(
        seq,
        type="Profile",
        kind=kind,
        epochMillis=_LOADED_MILLIS,
        startMillis=_LOADED_MILLIS - 10_000,
        encoding=1,
        frames=frames,
        frameTypes="jjn",
        labelSets=[{"thread": "main", "state": "RUNNABLE"}, {"thread": "io", "state": "IO_WAIT"}],
        nodes="1 0 5 1 1 6 1 1 7 3 2 0",
        samples="3 0 70 7 4 1 30 1",
    )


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


def connect(collector: Collector, tls: ssl.SSLContext | None = None) -> http.client.HTTPConnection:
    if tls:
        return http.client.HTTPSConnection("127.0.0.1", collector.port, timeout=60, context=tls)
    return http.client.HTTPConnection("127.0.0.1", collector.port, timeout=60)


def send(
    collector: Collector,
    method: str,
    path: str,
    body: Any = None,
    headers: dict[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> Reply:
    """Returns the reply whatever its status. A body that is an iterator goes in chunks."""
    connection = connect(collector, tls)
    try:
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
    finally:
        connection.close()


def post(collector: Collector, body: Any, headers: dict[str, str] | None = None) -> Reply:
    return send(collector, "POST", "/v1/records", body, headers)
