"""A workload's run under the agent, and what the collector has of it."""

import uuid
from collections.abc import Sequence
from typing import Any

from support.collector import Collector
from support.jvm import Java
from support.profile import Profile

GARBAGE_COLLECTORS = {
    "G1": ["-XX:+UseG1GC"],
    "Parallel": ["-XX:+UseParallelGC"],
    "ZGC": ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"],
}


class Run:
    """Starts the workload under a service name of its own."""

    def __init__(
        self,
        java: Java,
        collector: Collector,
        workload: str,
        *args: object,
        options: str = "interval=1s",
        jvm_flags: Sequence[str] = (),
        launcher: Sequence[str] = (),
    ) -> None:
        self.collector = collector
        self.service = f"{workload}-{uuid.uuid4()}"
        self.measured: dict[str, Any] = {}
        destination = f"collector={collector.url},service={self.service}"
        options = f"{destination},{options}"
        self.jvm = java.start(
            workload, *args, options=options, jvm_flags=jvm_flags, launcher=launcher
        )

    def finish(self) -> "Run":
        self.measured = self.jvm.wait().measured
        return self

    def profile(self, kind: str, by: str | None = None, **where: object) -> Profile:
        return self.collector.profile(kind, by, service=self.service, **where)

    def records(self, record_type: str) -> list[dict[str, Any]]:
        return self.collector.records(record_type, service=self.service)

    def status(self) -> dict[str, Any]:
        """The latest AgentStatus."""
        return max(self.records("AgentStatus"), key=lambda status: status["seq"])
