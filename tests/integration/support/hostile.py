"""Runs the hazards of jvmpulse.harness.hostile under hard sampling, for tests and the soak."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from support.jdks import Jdk
from support.jvm import Java, Result
from support.receiver import Receiver
from support.waiting import wait_until

PACKAGE = "jvmpulse.harness.hostile"
HARD_SAMPLING = (
    f"cpu=1ms,wall=10ms,alloc=64k,live=on,native=64k,budget=off,methods={PACKAGE}.*.timed*"
)
# A heap that is resident from the start leaves any growth to native memory.
FIXED_HEAP = ("-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch")
EAGER_JIT = ("-XX:Tier4InvocationThreshold=1000", "-XX:Tier4CompileThreshold=2000")
COLLECTORS = {"CMS": "ConcMarkSweep", "G1": "G1", "Parallel": "Parallel", "Z": "Z"}
HAZARD_FLAGS = {
    # Concurrent marking takes young objects as live, so class loaders must grow old at once.
    "ConcurrentUnloading": ["-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxTenuringThreshold=1"],
    "ForeignCalls": ["--enable-native-access=ALL-UNNAMED"],
}


def every_hazard(jdk: Jdk) -> list[str]:
    return [
        *("ClassChurn", "ConcurrentUnloading", "Contention", "DeepStacks", "Deoptimisation"),
        *("Exceptions", "Garbage", "Intrinsics", "NativeChurn", "Overflows", "Redefinition"),
        *("BlockingRequests", "FleetingHolders", "HookedLoaders", "StoppedWorld", "ThreadChurn"),
        *(["VirtualThreads"] if jdk.version >= 21 else []),
        *(["ForeignCalls"] if jdk.version >= 22 else []),
    ]


def usual_collector(jdk: Jdk) -> str:
    """Spreads the garbage collectors over the JDKs. Those with JDK-8339725 mark concurrently."""
    return {17: "Parallel", 21: "Z", 23: "Z"}.get(jdk.version, "G1")


def collector_flags(name: str) -> list[str]:
    return ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{COLLECTORS[name]}GC"]


class HostileRun:
    """A JVM that runs hazards until finish(), and totals of what its agent has sent."""

    def __init__(
        self,
        java: Java,
        hazards: Sequence[str],
        options: str = HARD_SAMPLING,
        jvm_flags: Sequence[str] = (),
        seed: int = 1,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.samples: Counter[str] = Counter()
        self.weights: Counter[str] = Counter()
        self.requests: Counter[str] = Counter()  # By endpoint.
        self.frames: set[str] = set()
        self.native_bytes = 0  # In the latest profile.
        self.windows = 0
        self.most_agent_bytes = 0
        self.latest: dict[str, dict[str, Any]] = {}  # By record type.
        self._answers = 0
        self._receiver = Receiver()
        hazard_flags = [flag for hazard in hazards for flag in HAZARD_FLAGS.get(hazard, [])]
        self.jvm = java.start(
            f"{PACKAGE}.Hostile",
            seed,
            *hazards,
            options=f"collector={self._receiver.url},{options}",
            jvm_flags=[*FIXED_HEAP, *hazard_flags, *jvm_flags],
            env=env,
        )

    def __enter__(self) -> "HostileRun":
        return self

    def __exit__(self, *exception: object) -> None:
        self.jvm.kill()
        self._receiver.server_close()

    def rounds(self, timeout: float = 60) -> dict[str, int]:
        """Asks how far each hazard has come. Fails if the JVM has crashed or does not answer."""
        self._answers += 1
        mark = f"answer {self._answers}."
        try:
            self.jvm.send_line()
            self.jvm.wait_for_output(mark, timeout)
        except (BrokenPipeError, TimeoutError):
            self.jvm.wait(1)
            raise
        self._add_up_posts()
        latest = self.jvm.stdout.rpartition(f"answer {self._answers - 1}.")[2]
        answers = re.findall(r"^(\w+)=(\d+)$", latest, re.M)
        return {hazard: int(count) for hazard, count in answers}

    def run_until(self, rounds: int = 1, windows: int = 1, cpu_samples: int = 0) -> None:
        def reached() -> bool:
            slowest = min(self.rounds().values())
            sampled = self.samples["cpu"] >= cpu_samples
            return slowest >= rounds and self.windows >= windows and sampled

        wait_until(reached, f"{rounds} rounds, {windows} windows, {cpu_samples} samples", 600)

    def finish(self) -> Result:
        result = self.jvm.wait()
        self._add_up_posts()
        return result

    @property
    def walks(self) -> int | None:
        """The stack walks since the start, if the agent reports them."""
        count: int | None = self.latest.get("AgentStatus", {}).get("walks")
        return count

    def resident_bytes(self) -> int:
        """A page that is mapped several times, as ZGC's heap may be, counts once."""
        sizes = Path(f"/proc/{self.jvm.pid}/smaps_rollup").read_text()
        fields = re.findall(r"^(?:Anonymous|Pss_Shmem): +(\d+) kB", sizes, re.M)
        return sum(map(int, fields)) * 1024

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.jvm.pid}/fd").iterdir()))

    def _add_up_posts(self) -> None:
        while self._receiver.posts:
            for record in self._receiver.posts.pop(0).records:
                self.latest[record["type"]] = record
                if record["type"] == "AgentStatus":
                    self.windows += 1
                    self.most_agent_bytes = max(self.most_agent_bytes, record["agentMemoryBytes"])
                elif record["type"] == "EndpointLatency":
                    self.requests[record["endpoint"]] += record["count"]
                elif record["type"] == "Profile":
                    self.frames.update(record["frames"])
                    numbers = record["samples"].split()
                    weight = sum(map(int, numbers[2::4]))
                    self.weights[record["kind"]] += weight
                    if record["kind"] == "native":
                        self.native_bytes = weight
                    self.samples[record["kind"]] += sum(map(int, numbers[3::4]))
