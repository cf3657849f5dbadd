"""Asks the jvmpulse command about the requests that one service has served."""

import json
from dataclasses import dataclass
from typing import Any

from support.collector import Collector, jvmpulse
from support.profile import Profile


@dataclass(frozen=True)
class Served:
    collector: Collector
    service: str

    @property
    def options(self) -> str:
        """For the agent. On a busy machine the last window must not be lost."""
        return f"collector={self.collector.url},service={self.service},flush_timeout=60s"

    def ask(self, query: str, *flags: str, **where: str) -> str:
        filters = [f"--where={key}={value}" for key, value in where.items()]
        source = [self.collector.url, f"--where=service={self.service}"]
        return jvmpulse(query, *source, *filters, *flags).stdout

    def endpoints(self) -> dict[str, dict[str, Any]]:
        rows = json.loads(self.ask("endpoints", "--per=total", "--format=json"))
        return {row["endpoint"]: row for row in rows}

    def profile(self, kind: str, *flags: str, **where: str) -> Profile:
        flags = (f"--kind={kind}", "--format=collapsed", *flags)
        return Profile.parse(self.ask("profile", *flags, **where))

    def slow(self, *flags: str, **where: str) -> list[dict[str, Any]]:
        return list(json.loads(self.ask("slow", "--format=json", "--limit=1000", *flags, **where)))

    def status(self) -> dict[str, Any]:
        return self.collector.records("AgentStatus", service=self.service)[-1]
