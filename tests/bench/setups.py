"""The ways to run a workload that the benchmark compares. To add one, add it to SETUPS."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import artifacts, harness
from support.collector import Collector
from support.jvm import agent_flag
from workloads import Figures, Readings, Workload

OWN_ACCOUNT = "the agent's own account (% of a core)"


@dataclass(frozen=True)
class Trial:
    """One run of a workload."""

    name: str
    workload: Workload
    collector: Collector
    folder: Path


class Setup:
    """The bare JVM."""

    def jvm_flags(self, trial: Trial) -> list[str]:
        return []

    def did_its_job(self, trial: Trial) -> bool:
        """A profiler that recorded nothing would look cheap."""
        return True

    def own_figures(self, trial: Trial, readings: Readings) -> Figures:
        return {}


class EmptyAgent(Setup):
    """An agent that listens to one event and does nothing."""

    def jvm_flags(self, trial: Trial) -> list[str]:
        source = Path(__file__).with_name("empty_agent.c")
        return [f"-agentpath:{harness.compile_library('empty', [source])}"]


@dataclass(frozen=True)
class Agent(Setup):
    """The agent, sending to a collector."""

    options: str = ""
    times_a_method: bool = False

    def jvm_flags(self, trial: Trial) -> list[str]:
        options = f"collector={trial.collector.url},service={trial.name},{self.options}"
        if self.times_a_method:
            options += f"methods={trial.workload.timed_method}"
        return [agent_flag(options)]

    def did_its_job(self, trial: Trial) -> bool:
        collector = trial.collector
        if self.times_a_method and not collector.methods(service=trial.name):
            return False
        kinds = trial.workload.kinds
        has_ended = any(each["final"] for each in self._statuses(trial))
        return has_ended and all(
            collector.profile(kind, service=trial.name).total for kind in kinds
        )

    def own_figures(self, trial: Trial, readings: Readings) -> Figures:
        statuses = self._statuses(trial)
        figures = {
            "most thinning": max(max(each["thinned"].values(), default=1) for each in statuses)
        }
        if "startMillis" in readings:
            # The measurement begins just after one window, and ends just after another.
            start, millis = readings["startMillis"], readings["measuredMillis"]
            first, last = (
                max(each["agentCpuNanos"] for each in statuses if each["endMillis"] < moment)
                for moment in (start, start + millis)
            )
            figures[OWN_ACCOUNT] = (last - first) / millis / 1e4
        return figures

    def _statuses(self, trial: Trial) -> list[dict[str, Any]]:
        return trial.collector.records("AgentStatus", service=trial.name)


class WritesJfrFiles(Setup):
    def did_its_job(self, trial: Trial) -> bool:
        files = list(trial.folder.glob("*.jfr"))
        if not files or "cpu" not in trial.workload.kinds:
            return bool(files)
        largest = max(files, key=lambda file: file.stat().st_size)
        summary = subprocess.check_output([trial.workload.jdk.home / "bin/jfr", "summary", largest])
        return bool(re.search(rb"jdk\.ExecutionSample +[1-9]", summary))


@dataclass(frozen=True)
class AsyncProfiler(WritesJfrFiles):
    rates: str

    def jvm_flags(self, trial: Trial) -> list[str]:
        library = trial.folder.parent / "async-profiler.so"
        if not library.exists():
            artifacts.async_profiler(trial.folder.parent).rename(library)
        output = f"loop=10s,file={trial.folder}/profile-%n.jfr"
        return [f"-agentpath:{library}=start,event=cpu,{self.rates},lock,{output}"]


class FlightRecorder(WritesJfrFiles):
    def jvm_flags(self, trial: Trial) -> list[str]:
        return [f"-XX:StartFlightRecording=settings=profile,filename={trial.folder}/profile.jfr"]


SETUPS: dict[str, Setup] = {
    "bare": Setup(),
    "jvmpulse": Agent(),
    "async-profiler": AsyncProfiler("interval=10ms,wall=100ms,alloc=512k"),
    "jfr": FlightRecorder(),
    "jvmpulse-unthinned": Agent("budget=off,"),
    "jvmpulse-10x": Agent("cpu=1ms,wall=10ms,alloc=51k,budget=off,"),
    "async-profiler-10x": AsyncProfiler("interval=1ms,wall=10ms,alloc=51k"),
    "jvmpulse-methods": Agent(times_a_method=True),
    "empty-agent": EmptyAgent(),
}
USUAL_SETUPS = list(SETUPS)[:4]
