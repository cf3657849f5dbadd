"""The records of a made-up Spark application, whose use of cores and memory is known."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from support.records import START, Record, encode_stacks
from support.rollups import DAY

MIB = 2**20
GIB = 2**30
# A midnight that is long past, so that every process has ended and every slot too.
BEGIN = START - START % DAY - 2 * DAY


@dataclass
class Executor:
    """As it is, it fits its work: every rule says to keep its setting."""

    app: str = "app"
    windows: int = 10
    window_ms: int = 60_000
    first_window: int = 0
    cores: int = 4
    heap: int = 8 * GIB
    overhead: int = GIB
    peak_tasks: int = 4
    idle_share: float = 0.1
    cpu_cores: float = 3.0
    after_gc: int | None = 3 * GIB
    outside_heap: int = 600 * MIB
    workers: int = 0
    python_ms: int = 0
    gc_share: float = 0.02
    tasks_in_window: int = 20
    # Fields that replace those of each record of a type. A type that has None is not sent.
    SparkExecutor: Record | None = field(default_factory=dict)
    SparkTasks: Record | None = field(default_factory=dict)
    CpuAndMemory: Record = field(default_factory=dict)
    AgentStatus: Record = field(default_factory=dict)
    identity: Record = field(default_factory=dict)
    # By window, further records and their types.
    extras: dict[int, list[Record]] = field(default_factory=dict)

    def _size(self) -> Record:
        busy = round(self.window_ms * (1 - self.idle_share))
        asked = {"cores": self.cores, "taskCpus": 1, "heapBytes": self.heap}
        asked |= {"overheadBytes": self.overhead, "offHeapBytes": 0, "pythonBytes": 0}
        asked |= {"containerBytes": self.heap + self.overhead, "dynamicAllocation": 0, "local": 0}
        used = {"upMillis": self.window_ms, "idleMillis": self.window_ms - busy}
        return asked | used | {"taskMillis": busy * self.peak_tasks, "peakTasks": self.peak_tasks}

    def _tasks(self, window: int) -> Record:
        """Each window has a stage of its own."""
        count = self.tasks_in_window
        total = self._size()["taskMillis"]
        each = int(float(f"{total / count:.3g}"))
        return {
            "stage": window,
            "succeeded": count,
            "runMillis": [[each, count]],
            "longest": {"index": 0, "runMillis": each, "spillBytes": 0},
            "totalRunMillis": total,
            "gcMillis": round(total * self.gc_share),
            "shuffleReadBytes": GIB,
            "spillBytes": 0,
            "memorySpillBytes": 0,
            "peakExecutionBytes": 10 * MIB,
        }

    def _memory(self) -> Record:
        resident = self.heap // 2
        workers = {"children": {"count": 4, "rssBytes": self.workers}} if self.workers else {}
        return {
            "processCpuCores": self.cpu_cores * (1 - self.idle_share),
            "heapMemoryTotalUsed": float(resident),
            "vmRSS": resident + self.outside_heap,
            "rssParts": {"heap": resident, "other": self.outside_heap},
            "gc": [{"name": "G1 Young Generation", "collectionCount": 9, "collectionTime": 90}],
            **workers,
        }

    def _window(self, window: int) -> Iterator[Record]:
        if self.SparkExecutor is not None:
            yield {"type": "SparkExecutor", **self._size(), **self.SparkExecutor}
        if self.SparkTasks is not None and self.peak_tasks:
            yield {"type": "SparkTasks", **self._tasks(window), **self.SparkTasks}
        yield {"type": "CpuAndMemory", **self._memory(), **self.CpuAndMemory}
        if self.after_gc:
            pause = {"durationNanos": 10**7, "cause": "GC", "heapAfterBytes": self.after_gc}
            yield {"type": "Pause", **pause}
        for kind, nanos in (("cpu", 10**9), ("python", self.python_ms * 10**6)):
            if nanos and self.peak_tasks:
                stacks = encode_stacks([(["run"], nanos, {"stage": str(window)})])
                yield {"type": "Profile", "kind": kind, **stacks}
        yield from self.extras.get(window, [])
        if window == self.first_window + self.windows - 1:
            yield {"type": "AgentStatus", "final": True, **self.AgentStatus}

    def records(self, name: str) -> Iterator[Record]:
        seqs = itertools.count()
        common: dict[str, Any] = {"schema": 1, "processUuid": f"{self.app}-{name}", "host": "box"}
        common |= {"service": "etl", "appId": self.app, "role": "executor", "executor": name}
        for window in range(self.first_window, self.first_window + self.windows):
            start = BEGIN + window * self.window_ms
            end = start + self.window_ms
            times = {"startMillis": start, "endMillis": end, "epochMillis": end}
            for fields in self._window(window):
                yield common | self.identity | times | {"seq": next(seqs)} | fields


def application(*executors: Executor) -> list[Record]:
    return [each for i, executor in enumerate(executors) for each in executor.records(str(i))]
