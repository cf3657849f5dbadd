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
        """The defaults, but the budget must not thin the few samples of a short run."""
        return f"collector={self.collector.url},service={self.service},budget=off"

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

    def check_rare_path(self, endpoint: str, rare_nanos: int, seen: list[int]) -> None:
        """
        The rare path is 90% of the slow requests, and must be over 80% of their profile. Both fall
        if a busy machine stalls other requests, which shows in the durations that clients saw.

        It needs 80 slow requests or more. With 40, the sampling error is a third of the margin.
        """
        everything = self.profile("wall", endpoint=endpoint)
        assert everything.under("usualPath") > 3 * everything.under("rarePath")
        slow = self.profile("wall", "--slower-than=200ms", endpoint=endpoint)
        true_share = rare_nanos / sum(nanos for nanos in seen if nanos >= 200e6)
        assert slow.under("rarePath") / slow.total > true_share - 0.1
        assert 0.85 < slow.under("rarePath") / rare_nanos < 1.15
        assert self.profile("wall", "--faster-than=200ms", endpoint=endpoint).under("rarePath") == 0

    def status(self) -> dict[str, Any]:
        return self.collector.records("AgentStatus", service=self.service)[-1]
