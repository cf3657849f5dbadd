"""Runs examples/flink/run, and asks its cluster what Flink itself has measured."""

import json
import os
import re
import signal
import subprocess
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

from support.jdks import Jdk
from support.jvm import PATIENT_EXIT
from support.paths import BUILD, CACHE, ROOT
from support.waiting import wait_until

EXAMPLE = ROOT / "examples/flink/run"
FLINK = Path(os.environ.get("FLINK_HOME") or CACHE / "flink")
# Flink's metric for each of a task's three activities.
_TIMES = {
    "busy": "accumulated-busy-time",
    "backPressured": "accumulated-backpressured-time",
    "idle": "accumulated-idle-time",
}
# A box of async-profiler's flame graph: level, left edge, samples, type and name.
_BOX = re.compile(r"^f\(\d+,\d+,(\d+),\d+,'([^']*)'", re.M)
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# A job's name and the name of one of its tasks.
Task = tuple[str, str]


class FlinkExample:
    """The running example. Its temporary files go to `scratch`."""

    def __init__(self, folder: Path, jdk: Jdk, collector_url: str) -> None:
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self._log = folder / "example.log"
        environment = os.environ | {
            "JAVA_HOME": str(jdk.home),
            "PATH": f"{jdk.home / 'bin'}:{os.environ['PATH']}",
            "JP_BUILD": str(BUILD),
            "TMPDIR": str(self.scratch),
            # Flink's profiler displaces the fault guard, which makes samples dear. Thinned to fit
            # the budget, a span of some seconds could hold only two wall samples of a thread.
            "JVMPULSE_BUDGET": "off",
            # At the default, the 100 samples of a task that is half busy would be off by 5 points.
            "JVMPULSE_WALL": "20ms",
            **PATIENT_EXIT,
        }
        with open(self._log, "wb") as log:
            self.process = subprocess.Popen(
                [EXAMPLE, "--seconds", "600", "--collector", collector_url],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def output(self) -> str:
        return self._log.read_text("utf-8", "replace")

    def await_jobs(self) -> None:
        self._url = wait_until(self._announced_url, "the Flink jobs to run", timeout=400)
        self._jobs = [f"/jobs/{job['id']}" for job in self._json("/jobs")["jobs"]]
        (taskmanager,) = self._json("/taskmanagers")["taskmanagers"]
        self._profiler = f"/taskmanagers/{taskmanager['id']}/profiler"

    def _announced_url(self) -> str | None:
        if self.process.poll() is not None:
            raise AssertionError(f"the example ended early\n{self.output}")
        match = re.search(r"^Flink's page: (\S+)\n", self.output, re.M)
        return match[1] if match else None

    def _text(self, path: str, body: object = None) -> str:
        data = None if body is None else json.dumps(body).encode()
        with _HTTP.open(self._url + path, data, timeout=60) as reply:
            return str(reply.read().decode())

    def _json(self, path: str, body: object = None) -> Any:
        return json.loads(self._text(path, body))

    def _vertices(self) -> dict[Task, Any]:
        return {
            (job["name"], vertex["name"]): vertex | {"jid": job["jid"]}
            for job in map(self._json, self._jobs)
            for vertex in job["vertices"]
        }

    def ids(self) -> dict[Task, tuple[str, str]]:
        """The id of each task's job, and that of its vertex."""
        return {task: (vertex["jid"], vertex["id"]) for task, vertex in self._vertices().items()}

    def edges(self) -> set[tuple[str, str, str]]:
        """The ids of a job, of a vertex that writes and of one that reads from it."""
        return {
            (job["jid"], source["id"], node["id"])
            for job in map(self._json, self._jobs)
            for node in job["plan"]["nodes"]
            for source in node.get("inputs", [])
        }

    def subtasks(self) -> dict[Task, list[int]]:
        """The numbers that Flink gives each task's subtasks."""
        return {
            task: [
                each["subtask"] for each in self._json(f"/jobs/{job}/vertices/{vertex}")["subtasks"]
            ]
            for task, (job, vertex) in self.ids().items()
        }

    def _cached_times(self) -> dict[Task, Counter[str]]:
        return {
            task: Counter({name: int(vertex["metrics"][key]) for name, key in _TIMES.items()})
            for task, vertex in self._vertices().items()
        }

    def times(self) -> dict[Task, Counter[str]]:
        """Each task's milliseconds so far, by activity."""
        # A request gets the cached values, and only then makes Flink fetch new ones.
        stale = self._cached_times()

        def refreshed() -> dict[Task, Counter[str]] | None:
            times = self._cached_times()
            return times if all(times[task] != stale[task] for task in times) else None

        return wait_until(refreshed, "Flink's metrics")

    def profile(self, mode: str, seconds: int) -> dict[str, int]:
        """Uses the TaskManager's profiler page. Gives the samples of each frame's widest box."""
        self._json(self._profiler, {"mode": mode, "duration": seconds})

        def ended() -> Any:
            runs = self._json(self._profiler)["profilingList"]
            return next((r for r in runs if r["mode"] == mode and r["status"] != "RUNNING"), None)

        run = wait_until(ended, f"Flink's {mode} profile")
        assert run["status"] == "FINISHED", run
        boxes = _BOX.findall(self._text(f"{self._profiler}/{run['outputFile']}"))
        return {name: samples for samples, name in sorted((int(n), name) for n, name in boxes)}

    def stop(self) -> None:
        """Asks the script to end, as a user would."""
        self.process.terminate()
        self.process.wait(120)

    def kill(self) -> bool:
        """Ends all that the script started. Tells whether anything was left."""
        try:
            os.killpg(self.process.pid, signal.SIGKILL)
        except ProcessLookupError:
            return False
        self.process.wait()
        return True
