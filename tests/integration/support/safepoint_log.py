"""The JVM's own account of its safepoints and collections, from JDK 8 to 25."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from support.jdks import Jdk

_FILE = "safepoints.log"
_UNITS = {"K": 1 << 10, "M": 1 << 20}


@dataclass(frozen=True)
class Safepoint:
    end_millis: int
    nanos: int
    reaching_nanos: int
    operation: str | None  # JDK 8 does not say.
    collection: str | None  # The last line about a collection that gives the heap after.
    heap_after: int | None

    @property
    def start_millis(self) -> float:
        return self.end_millis - self.nanos / 1e6


def flags(jdk: Jdk) -> list[str]:
    if jdk.version == 8:
        return [f"-Xloggc:{_FILE}", "-XX:+PrintGCApplicationStoppedTime", "-XX:+PrintGCDateStamps"]
    return [f"-Xlog:safepoint,gc:file={_FILE}:time"]


def _times(line: str) -> tuple[int, int] | None:
    if found := re.search(r"Reaching safepoint: (\d+) ns.*Total: (\d+) ns", line):
        return int(found[2]), int(found[1])
    if found := re.search(r"stopped: ([\d.]+) seconds, Stopping threads took: ([\d.]+)", line):
        return round(float(found[1]) * 1e9), round(float(found[2]) * 1e9)
    return None


def read(cwd: Path) -> list[Safepoint]:
    safepoints = []
    operation = collection = heap_after = None
    for line in (cwd / _FILE).read_text().splitlines():
        if found := re.search(r'Safepoint "(\w+)"|Entering safepoint region: (\w+)', line):
            operation = found[1] or found[2]
        if found := re.search(r"(?:Pause|GC ).* \d+[KM]->(\d+)([KM])\(\d+[KM]\)", line):
            collection, heap_after = line, int(found[1]) * _UNITS[found[2]]
        if times := _times(line):
            stamp = datetime.strptime(line.lstrip("[")[:28], "%Y-%m-%dT%H:%M:%S.%f%z")
            end = round(stamp.timestamp() * 1000)
            safepoints.append(Safepoint(end, *times, operation, collection, heap_after))
            operation = collection = heap_after = None
    return safepoints
