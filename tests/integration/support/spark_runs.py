"""Runs of Spark applications, written as their driver and executors would report them."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from support.records import START, Record, encode_stacks, record

SECOND = 10**9
WINDOW = 10_000
DAY = 86_400_000
# Long enough ago that a collector rolls the records up at once.
PAST = -(START % DAY) - 2 * DAY

_SEQUENCE = itertools.count(1)


@dataclass
class Run:
    """Windows count from the run's `hour`. The executor "driver" is the driver."""

    app_id: str
    service: str = "etl"
    hour: int = 0
    records: list[Record] = field(default_factory=list)

    def millis(self, window: int) -> int:
        return START + PAST + self.hour * 3_600_000 + window * WINDOW

    def add(self, executor: str, record_type: str, window: int = 0, **fields: Any) -> Record:
        role = "driver" if executor == "driver" else "executor"
        own = {"appId": self.app_id, "service": self.service, "role": role, "executor": executor}
        offset = self.millis(window) - START
        process = f"{self.app_id}-{executor}"
        self.records.append(record(process, next(_SEQUENCE), record_type, offset, **own | fields))
        return self.records[-1]

    def samples(
        self,
        stage: int,
        seconds: dict[str, float],
        executor: str = "1",
        window: int = 0,
        kind: str = "cpu",
        **labels: object,
    ) -> None:
        """`seconds` has the time of each method, which Task.run calls."""
        texts = {key: str(value) for key, value in {"stage": stage, **labels}.items()}
        stacks = [(["Task.run", name], int(time * SECOND), texts) for name, time in seconds.items()]
        self.add(executor, "Profile", window, kind=kind, **encode_stacks(stacks))

    def tasks(
        self,
        stage: int,
        millis: list[int],
        executor: str = "1",
        window: int = 0,
        first: int = 0,
        **fields: Any,
    ) -> None:
        """Tasks that succeeded, with indexes from `first`."""
        own: dict[str, Any] = {"succeeded": len(millis), "endMillis": self.millis(window + 1)}
        if millis:
            rounded = Counter(int(float(f"{each:.3g}")) for each in millis)
            longest = {"index": first + millis.index(max(millis)), "runMillis": max(millis)}
            own["runMillis"] = sorted(map(list, rounded.items()))
            own["longest"] = longest | fields.pop("longest", {})
        self.add(executor, "SparkTasks", window, stage=stage, **own | fields)

    def stage(self, stage: int, window: int = 0, ends: int | None = 1, **fields: Any) -> None:
        """The driver's reports of a stage that is submitted in one window and ends in another."""
        own = {"stage": stage, "attempt": 0, "submittedMillis": self.millis(window)} | fields
        reports = [(window, {"status": "running"})]
        if ends is not None:
            end = {
                "status": fields.get("status", "succeeded"),
                "completedMillis": self.millis(ends),
            }
            reports.append((ends, end))
        for at, report in reports:
            sent = self.add("driver", "SparkStage", at, **own | report)
            sent["epochMillis"] = sent.pop("startMillis")

    def status(self, executor: str, **fields: Any) -> None:
        self.add(executor, "AgentStatus", 0, **{"settings": {"spark": True}} | fields)
