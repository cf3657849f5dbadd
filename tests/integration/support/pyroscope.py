"""A loopback stand-in for Pyroscope's push API. It refuses what the default limits rule out."""

import gzip
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from typing import Any

from support.loopback import LoopbackServer, QuietHandler

PATH = "/push.v1.PusherService/Push"
BURST_BYTES = 2_000_000  # Below the limit of 4 MiB; the rate limiter never lets more through.
MAX_SAMPLES = 16_000
MAX_DEPTH = 1_000
_CONTINUATION_BYTES = bytes(range(0x80, 0x100))


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def message_fields(data: bytes) -> defaultdict[int, list[Any]]:
    """A protobuf message that has only varints and byte strings, by field number."""
    fields: defaultdict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, at = _varint(data, at)
        if tag & 7 == 0:
            fields[tag >> 3].append(number)
        else:
            fields[tag >> 3].append(data[at : at + number])
            at += number
    return fields


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _check_labels(pairs: list[tuple[str, str]]) -> None:
    labels = dict(pairs)
    _require(len(labels) == len(pairs), "duplicate label name")
    _require(len(pairs) < 30, "too many label names")  # The server may add one.
    _require(labels.get("__name__") and labels.get("service_name"), "a label is missing")
    for name, value in pairs:
        _require(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,1023}", name), "invalid label name")
        _require(len(value.encode()) <= 2048, "label value too long")


@dataclass(frozen=True)
class Push:
    labels: dict[str, str]
    type_ids: tuple[str, ...]
    millis: int
    samples: int
    size: int
    pprof: bytes = field(repr=False)

    @classmethod
    def parse(cls, body: bytes) -> "Push":
        """Raises ValueError for what Pyroscope would refuse or alter, invalid UTF-8 included."""
        (series,) = map(message_fields, message_fields(body)[1])
        pairs = [
            (pair[1][0].decode(), pair[2][0].decode()) for pair in map(message_fields, series[1])
        ]
        ((pprof,),) = [message_fields(sample)[1] for sample in series[2]]
        plain = gzip.decompress(pprof)
        profile = message_fields(plain)
        texts = [text.decode() for text in profile[6]]
        _require(texts[0] == "", "string 0 is not empty")
        _require(len(plain) <= BURST_BYTES, "too many bytes")
        _require(len(profile[2]) <= MAX_SAMPLES, "too many samples")
        label_sets = set()
        for sample in map(message_fields, profile[2]):
            depth = len(sample[1][0].translate(None, _CONTINUATION_BYTES))
            _require(depth <= MAX_DEPTH, "the leaf end would be cut")
            label_sets.add(tuple(sample[3]))

        def pair_of(message: bytes) -> tuple[str, str]:
            indices = message_fields(message)
            return texts[indices[1][0]], texts[indices[2][0]]

        for label_set in label_sets:
            _check_labels([*pairs, *map(pair_of, label_set)])
        labels = dict(pairs)
        period = pair_of(profile[11][0])
        ids = tuple(":".join([labels["__name__"], *pair_of(kind), *period]) for kind in profile[1])
        _require("-" not in "".join(ids), "sample type contains -")
        return cls(labels, ids, profile[9][0] // 1_000_000, len(profile[2]), len(plain), pprof)


class _Handler(QuietHandler):
    server: "Pyroscope"

    def do_POST(self) -> None:
        body = self.read_body()
        status, message = self.server.take(self.path, self.headers, body)
        error = json.dumps({"code": "error", "message": message}, separators=(",", ":"))
        reply = b"" if status == 200 else error.encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


class Pyroscope(LoopbackServer):
    """Answers with each status in `script` in turn, and then `status`; 200 means by the rules."""

    def __init__(self) -> None:
        self.status = 200
        self.script: list[int] = []
        self.status_of: Callable[[Push], int] = lambda _: 200  # For a push within the rules.
        self.clock_lead_s = 0
        self.requests: list[tuple[Message, bytes, int]] = []
        self.pushes: list[Push] = []
        super().__init__(_Handler)

    def take(self, path: str, headers: Message, body: bytes) -> tuple[int, str]:
        status = self.script.pop(0) if self.script else self.status
        message = f"a gateway quotes {headers['Authorization']}" if status == 401 else "scripted"
        if path != PATH or headers["Content-Type"] != "application/proto":
            status = 404
        if status == 200:
            try:
                push = Push.parse(body)
                status = self.status_of(push)
                if status == 200:
                    self._store(push)
            except ValueError as error:
                status, message = 400, str(error)
        self.requests.append((headers, body, status))
        return status, message

    def _store(self, push: Push) -> None:
        age = time.time() + self.clock_lead_s - push.millis / 1000
        _require(-600 < age < 3600, f"profile '{push.labels}' is outside of ingestion window")
        # Pyroscope takes such a profile, and then leaves it out of every answer as a copy.
        key = (push.labels, push.type_ids, push.millis)
        if all(key != (other.labels, other.type_ids, other.millis) for other in self.pushes):
            self.pushes.append(push)
