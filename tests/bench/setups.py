"""The ways to run a workload that the benchmark compares. To add one, add it to SETUPS."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from support import harness
from support.collector import Collector
from support.jvm import agent_flag
from workloads import Workload


@dataclass(frozen=True)
class Trial:
    """One run of a workload."""

    name: str
    workload: Workload
    collector: Collector


class Setup(Protocol):
    def jvm_flags(self, trial: Trial) -> list[str]: ...

    def did_its_job(self, trial: Trial) -> bool:
        """A profiler that recorded nothing would look cheap."""


class Bare:
    def jvm_flags(self, trial: Trial) -> list[str]:
        return []

    def did_its_job(self, trial: Trial) -> bool:
        return True


class EmptyAgent(Bare):
    """An agent that listens to one event and does nothing."""

    def jvm_flags(self, trial: Trial) -> list[str]:
        source = Path(__file__).with_name("empty_agent.c")
        return [f"-agentpath:{harness.compile_library('empty', [source])}"]


@dataclass(frozen=True)
class Agent:
    """The agent with its default options, sending to a collector."""

    times_a_method: bool = False

    def jvm_flags(self, trial: Trial) -> list[str]:
        options = f"collector={trial.collector.url},service={trial.name}"
        if self.times_a_method:
            options += f",methods={trial.workload.timed_method}"
        return [agent_flag(options)]

    def did_its_job(self, trial: Trial) -> bool:
        collector = trial.collector
        if self.times_a_method and not collector.methods(service=trial.name):
            return False
        kinds = trial.workload.kinds
        return all(collector.profile(kind, service=trial.name).total for kind in kinds)


SETUPS: dict[str, Setup] = {
    "bare": Bare(),
    "empty-agent": EmptyAgent(),
    "jvmpulse": Agent(),
    "jvmpulse-methods": Agent(times_a_method=True),
}
