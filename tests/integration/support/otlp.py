"""OpenTelemetry's own OTLP receiver, and a gate in front of it whose replies a test decides."""

import json
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from support.loopback import LoopbackServer, QuietHandler
from support.paths import CACHE
from support.waiting import wait_until

METRICS = "/v1/metrics"
PROFILES = "/v1development/profiles"
_SHAPES = ("gauge", "sum", "histogram", "exponentialHistogram")
_TABLES = ("mapping", "location", "function", "link", "attribute", "stack")

# A sample's kind, its window's start and end, its labels, and its frames and lines from the root.
SampleKey = tuple[str, int, int, frozenset[tuple[str, str]], tuple[tuple[str, int], ...]]


def attributes(owner: dict[str, Any], texts: Sequence[str] = ()) -> dict[str, Any]:
    """In printing profiles, the receiver moves the resource's strings into the dictionary."""

    def plain(value: dict[str, Any]) -> Any:
        if "stringValueStrindex" in value:
            return texts[value["stringValueStrindex"]]
        return int(value["intValue"]) if "intValue" in value else value["stringValue"]

    pairs = owner.get("attributes", [])
    return {pair.get("key") or texts[pair["keyStrindex"]]: plain(pair["value"]) for pair in pairs}


@dataclass(frozen=True)
class Point:
    metric: dict[str, Any]
    shape: str
    data: dict[str, Any]

    @property
    def attributes(self) -> dict[str, Any]:
        return attributes(self.data)

    @property
    def end_millis(self) -> int:
        return int(self.data["timeUnixNano"]) // 10**6

    @property
    def value(self) -> Any:
        return int(self.data["asInt"]) if "asInt" in self.data else self.data["asDouble"]


class Dictionary:
    def __init__(self, tables: dict[str, Any]) -> None:
        self.texts: list[str] = tables["stringTable"]
        self.tables = {name: tables[f"{name}Table"] for name in _TABLES}

    def labels(self, owner: dict[str, Any]) -> dict[str, str]:
        found = [self.tables["attribute"][i] for i in owner.get("attributeIndices", [])]
        return {self.texts[pair["keyStrindex"]]: pair["value"]["stringValue"] for pair in found}

    def measure(self, measure: dict[str, int]) -> str:
        return f"{self.texts[measure['typeStrindex']]}/{self.texts[measure['unitStrindex']]}"

    def frame(self, location: dict[str, Any]) -> tuple[str, int]:
        (line,) = location["lines"]
        function = self.tables["function"][line["functionIndex"]]
        return self.texts[function["nameStrindex"]], int(line.get("line", 0))

    def stacks(self) -> list[tuple[tuple[str, int], ...]]:
        frames = [("", 0), *map(self.frame, self.tables["location"][1:])]
        return [
            tuple(frames[i] for i in reversed(stack.get("locationIndices", [])))
            for stack in self.tables["stack"]
        ]


class OtlpReceiver:
    """Runs tests/otlp-receiver. What it has answered with success can be read at once."""

    def __init__(self, folder: Path, *flags: str) -> None:
        program = CACHE / "otlp-receiver/otlp-receiver"
        assert program.exists(), "run tools/bootstrap engines"
        self._output = folder / "received.jsonl"
        with open(self._output, "wb") as out:
            self._process = subprocess.Popen([program, *flags], stdin=subprocess.PIPE, stdout=out)
        wait_until(lambda: self._output.read_text().endswith("\n"), "the OTLP receiver")
        self.address = self._output.read_text().strip()
        self.url = f"http://{self.address}"

    def __enter__(self) -> "OtlpReceiver":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.communicate(timeout=60)

    def requests(self, signal: str | None = None) -> list[dict[str, Any]]:
        whole_lines = self._output.read_bytes().split(b"\n")[1:-1]
        return [
            found for found in map(json.loads, whole_lines) if signal in (None, found["signal"])
        ]

    def resources(self) -> list[dict[str, Any]]:
        return [
            attributes(
                request["body"][f"resource{request['signal'].title()}"][0]["resource"],
                request["body"].get("dictionary", {}).get("stringTable", ()),
            )
            for request in self.requests()
        ]

    def points(self) -> dict[str, list[Point]]:
        found: dict[str, list[Point]] = defaultdict(list)
        for request in self.requests("metrics"):
            for metric in request["body"]["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]:
                (shape,) = [shape for shape in _SHAPES if shape in metric]
                points = metric[shape]["dataPoints"]
                found[metric["name"]] += [Point(metric, shape, data) for data in points]
        return found

    def calls(self) -> Counter[str]:
        found: Counter[str] = Counter()
        for point in self.points()["jvmpulse.method.duration"]:
            found[point.attributes["code.function.name"]] += int(point.data["count"])
        return found

    def profiles(self) -> list[tuple[dict[str, Any], Dictionary]]:
        bodies = [request["body"] for request in self.requests("profiles")]
        return [
            (profile, Dictionary(body["dictionary"]))
            for body in bodies
            for profile in body["resourceProfiles"][0]["scopeProfiles"][0]["profiles"]
        ]

    def samples(self) -> Counter[SampleKey]:
        found: Counter[SampleKey] = Counter()
        for profile, dictionary in self.profiles():
            kind = dictionary.measure(profile["sampleType"])
            start = int(profile["timeUnixNano"]) // 10**6
            end = start + int(profile.get("durationNano", 0)) // 10**6
            stacks = dictionary.stacks()
            for sample in profile["samples"]:
                labels = frozenset(dictionary.labels(sample).items())
                (value,) = sample["values"]
                found[kind, start, end, labels, stacks[sample.get("stackIndex", 0)]] += int(value)
        return found


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: bytes = b""
    retry_after: int | None = None


@dataclass(frozen=True)
class Knock:
    headers: Message
    body: bytes
    arrived: float = field(default_factory=time.monotonic)


class _Handler(QuietHandler):
    server: "Gate"

    def do_POST(self) -> None:
        knock = Knock(self.headers, self.read_body())
        reply = self.server.answer(self.path, knock)
        self.send_response(reply.status)
        if reply.retry_after:
            self.send_header("Retry-After", str(reply.retry_after))
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)


class Gate(LoopbackServer):
    """For each path, gives the replies in `script`, then that in `always`, or else lets pass."""

    def __init__(
        self, behind: OtlpReceiver | None = None, tls: tuple[Path, Path] | None = None
    ) -> None:
        self.script: dict[str, list[Reply]] = {}
        self.always: dict[str, Reply] = {}
        self.knocks: dict[str, list[Knock]] = defaultdict(list)
        self._behind = behind
        super().__init__(_Handler, tls)

    def answer(self, path: str, knock: Knock) -> Reply:
        self.knocks[path].append(knock)
        if self.script.get(path):
            return self.script[path].pop(0)
        if path in self.always or not self._behind:
            return self.always.get(path, Reply())
        connection = HTTPConnection(self._behind.address, timeout=60)
        connection.request("POST", path, knock.body, dict(knock.headers.items()))
        response = connection.getresponse()
        reply = Reply(response.status, response.read())
        connection.close()
        return reply
