"""Turns real recordings into the batches of a fleet. docs/sizing.md gives the model."""

import itertools
import json
import mmap
import re
import subprocess
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support.paths import BUILD

WINDOW_MILLIS = 10_000
WINDOWS_PER_STAGE = 3
RECORDED_TASKS = 4
METRICS = ("CpuAndMemory", "IO", "ThreadInfo")
STAMPED = {"type", "schema", "epochMillis", "seq", "processUuid", "host", "service", "appId"}
STAMPED |= {"role", "executor", "identityPending", "startMillis", "endMillis"}
TASK_LABEL = re.compile(rb'("(stage|task)":")(\d+)')

Record = dict[str, Any]
Text = bytes | memoryview


def fields_text(fields: Record) -> bytes:
    return json.dumps(fields, separators=(",", ":"))[1:-1].encode()


def own_fields(record: Record) -> bytes:
    return fields_text({key: value for key, value in record.items() if key not in STAMPED})


class Program:
    """The records of one program's real processes."""

    def __init__(self, name: str, recordings: list[Path]) -> None:
        self.name = name
        files = [[*map(json.loads, file.read_bytes().splitlines())] for file in recordings]
        self.records = [
            record
            for records in files
            if records[0].get("role", "service") == name
            for record in records
        ]
        if not self.records:
            raise SystemExit(f"no recording is of a {name}")
        if name == "service":
            # It runs for weeks, so its start-up is left out: that ends with the first timed call.
            ready = min(each["endMillis"] for each in self.of_type("MethodLatency"))
            self.records = [e for e in self.records if e.get("startMillis", ready) >= ready]

    def of_type(self, record_type: str) -> list[Record]:
        return [record for record in self.records if record["type"] == record_type]


class Profile:
    """A line that fleet_replay wrote, cut so that it can be stamped without being parsed again."""

    def __init__(self, text: mmap.mmap, start: int, end: int) -> None:
        frames = text.find(b',"frames":', start, end)
        labels = text.find(b',"labelSets":', frames, end)
        nodes = text.find(b',"nodes":', labels, end)
        head = json.loads(text[start:frames] + b"}")
        self._head = own_fields(head)
        self._frames = memoryview(text)[frames:labels]
        self._labels = text[labels:nodes]
        self._rest = memoryview(text)[nodes : end + 1]
        self.cpu = self.stage_cpu = 0
        if head["kind"] == "cpu":
            sets = json.loads(self._labels.partition(b":")[2])
            samples = text[text.rfind(b'"samples":', nodes, end) : end].split(b'"')[3].split()
            for label_set, weight in zip(samples[1::4], samples[2::4], strict=True):
                self.cpu += int(weight)
                self.stage_cpu += int(weight) * ("stage" in sets[int(label_set)])

    def stamp(self, first: dict[bytes, int]) -> list[Text]:
        """The fields, with the numbers of stages and tasks counted from those in `first`."""
        labels = TASK_LABEL.sub(lambda m: b"%b%d" % (m[1], int(m[3]) + first[m[2]]), self._labels)
        return [self._head, self._frames, labels, self._rest]


class Pool:
    """Distinct windows of one program. They are made once, and kept in the folder."""

    def __init__(
        self, folder: Path, program: Program, size: int, cpu_samples: int, kinds: list[str]
    ) -> None:
        file = folder / f"{program.name}-{size}-{cpu_samples}-{'-'.join(kinds)}.pool"
        if not file.exists():
            real = [each for each in program.of_type("Profile") if each["kind"] in kinds]
            lines = b"".join(b"{%b}\n" % fields_text(each) for each in real)
            command = [str(BUILD / "tests/bench/fleet_replay"), str(size), str(cpu_samples)]
            with open(file.with_suffix(".partial"), "wb") as output:
                subprocess.run(command, input=lines, stdout=output, check=True)
            file.with_suffix(".partial").rename(file)
        with open(file, "rb") as made:
            text = mmap.mmap(made.fileno(), 0, access=mmap.ACCESS_READ)
        self.windows: list[list[Profile]] = [[] for _ in range(size)]
        start = 0
        for window in self.windows:
            while (end := text.find(b"\n", start)) > start:
                window.append(Profile(text, start, end))
                start = end + 1
            start += 1
        self.tallies = json.loads(text[start:])
        self.info = program.of_type("ProcessInfo")[0]
        self.metrics = {name: [*map(own_fields, program.of_type(name))] for name in METRICS}
        self.statuses = [each for each in program.of_type("AgentStatus") if not each["final"]]
        self.methods: dict[str, list[tuple[bytes, int]]] = {}
        for each in program.of_type("MethodLatency"):
            timed = self.methods.setdefault(each["methodName"], [])
            timed.append((own_fields(each), each["count"]))


@dataclass
class Sums:
    cpu: int = 0
    stage_cpu: int = 0
    calls: int = 0


@dataclass
class Batch:
    start: int
    parts: list[Text] = field(default_factory=list)
    sums: Sums = field(default_factory=Sums)


@dataclass
class Jvm:
    """It takes the pool's windows in order, so it repeats none until it has had them all."""

    pool: Pool
    number: int
    service: str
    start: int
    windows: int
    first_window: int
    app: str | None = None
    executor: int = 0
    interval: int = WINDOW_MILLIS

    def _identity(self, is_pending: bool) -> bytes:
        process = uuid.uuid5(uuid.NAMESPACE_OID, f"{self.service} {self.number}")
        fields: Record = {"processUuid": str(process), "host": f"host-{self.number // 4 % 200}"}
        if self.app:
            role = self.pool.info["role"]
            executor = str(self.executor) if role == "executor" else role
            fields |= {"appId": self.app, "role": role, "executor": executor}
        late = {"identityPending": True, "service": "spark"}
        return fields_text(fields | (late if is_pending else {"service": self.service}))

    def _info(self) -> bytes:
        """As under YARN, the class path starts with a folder of the application's own."""
        info = dict(self.pool.info)
        info.update(pid=1000 + self.number, processStartMillis=self.start)
        if self.app:
            info["jvmClassPath"] = f"/appcache/{self.app}:{info['jvmClassPath']}"
            info["cmdline"] += f" --executor-id {self.executor} --app-id {self.app}"
        return own_fields(info) + b"}\n"

    def _records(self, window: int, sums: Sums) -> Iterator[tuple[str, list[Text]]]:
        pool, turn = self.pool, self.first_window + window
        if window == 0:
            yield "ProcessInfo", [self._info()]
        for name, recorded in pool.metrics.items():
            yield name, [recorded[turn % len(recorded)], b"}\n"]
        stage, phase = divmod(window, WINDOWS_PER_STAGE)
        task = (self.executor * WINDOWS_PER_STAGE + phase) * RECORDED_TASKS
        for profile in pool.windows[turn % len(pool.windows)]:
            sums.cpu += profile.cpu
            sums.stage_cpu += profile.stage_cpu
            yield "Profile", profile.stamp({b"stage": stage, b"task": task})
        for timed in pool.methods.values():
            text, calls = timed[turn % len(timed)]
            sums.calls += calls
            yield "MethodLatency", [text, b"}\n"]
        status = {"final": window == self.windows - 1, "intervalMillis": self.interval}
        yield "AgentStatus", [own_fields(pool.statuses[turn % len(pool.statuses)] | status), b"}\n"]

    def batches(self) -> Iterator[Batch]:
        seq = itertools.count()
        known = self._identity(is_pending=False)
        for window in range(self.windows):
            batch = Batch(self.start + window * self.interval)
            end = batch.start + self.interval
            identity = self._identity(is_pending=True) if self.app and window == 0 else known
            span = b'"startMillis":%d,"endMillis":%d,' % (batch.start, end)
            for name, fields in self._records(window, batch.sums):
                made, times = (batch.start, b"") if name == "ProcessInfo" else (end, span)
                head = b'{"type":"%b","schema":1,"epochMillis":%d,"seq":%d,%b,%b'
                batch.parts += [head % (name.encode(), made, next(seq), identity, times), *fields]
            yield batch
