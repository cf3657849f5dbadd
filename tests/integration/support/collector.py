"""Runs the jvmpulse command, and a real collector on a free port."""

import json
import re
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from support.paths import JVMPULSE
from support.profile import Profile
from support.waiting import wait_until

_SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")
_LISTENING = re.compile(r"^jvmpulse: listening on (https?://\S+)\n", re.M)
# The collector is on loopback, so no proxy applies.
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _check_no_sanitizer_report(stderr: str) -> None:
    if _SANITIZER_REPORT.search(stderr):
        raise AssertionError(f"a sanitizer found a fault in jvmpulse\n{stderr}")


def jvmpulse(
    *args: object, check: bool = True, program: Path = JVMPULSE, **how: Any
) -> subprocess.CompletedProcess[str]:
    """Runs the command. With `check`, it must exit with 0."""
    command = [str(program), *map(str, args)]
    how.setdefault("timeout", 120)
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **how)
    _check_no_sanitizer_report(done.stderr)
    if check and done.returncode != 0:
        raise AssertionError(f"{command} exited with {done.returncode}\n{done.stderr}")
    return done


class Collector:
    """`jvmpulse serve`. The query helpers take filters as keywords, such as service="shop"."""

    def __init__(
        self,
        folder: Path,
        *flags: str,
        port: int = 0,
        command: Path = JVMPULSE,
        launcher: Sequence[str] = (),
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.data = folder / "data"
        self._log = folder / "collector.log"
        place = ["--listen", f"127.0.0.1:{port}"]
        if "--store" not in flags or "--kafka" in flags:
            place += ["--data", str(self.data)]
        with open(self._log, "wb") as log:
            self.process = subprocess.Popen(
                [*launcher, command, "serve", *place, *flags],
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        try:
            self.url: str = wait_until(self._announced_url, "the collector to listen")
        except BaseException:
            self.kill()
            raise
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self) -> "Collector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def stderr(self) -> str:
        return self._log.read_text("utf-8", "replace")

    def _announced_url(self) -> str | None:
        if self.process.poll() is not None:
            raise AssertionError(f"the collector did not start\n{self.stderr}")
        match = _LISTENING.search(self.stderr)
        return match[1] if match else None

    def stop(self) -> None:
        """Asks the collector to end, which it must do cleanly unless kill() came first."""
        already_ended = self.process.returncode is not None
        self.process.terminate()
        try:
            code = self.process.wait(30)
        finally:
            self.kill()
        _check_no_sanitizer_report(self.stderr)
        if code != 0 and not already_ended:
            raise AssertionError(f"the collector exited with {code}\n{self.stderr}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def get(self, path: str, where: dict[str, object] | None = None, **parameters: object) -> str:
        query = [(key, str(value)) for key, value in parameters.items() if value is not None]
        query += [("where", f"{key}={value}") for key, value in (where or {}).items()]
        url = self.url + path + (f"?{urllib.parse.urlencode(query)}" if query else "")
        with _HTTP.open(url, timeout=60) as reply:
            return str(reply.read().decode())

    def post(self, records: list[dict[str, Any]]) -> None:
        body = "".join(f"{json.dumps(record)}\n" for record in records).encode()
        headers = {"Content-Type": "application/x-ndjson"}
        request = urllib.request.Request(f"{self.url}/v1/records", body, headers)
        _HTTP.open(request, timeout=60).close()

    def processes(self, **where: object) -> list[dict[str, Any]]:
        return list(json.loads(self.get("/v1/processes", where)))

    def records(self, record_type: str | None = None, **where: object) -> list[dict[str, Any]]:
        lines = self.get("/v1/records", where, type=record_type).split("\n")
        return [json.loads(line) for line in lines if line]

    def methods(self, **where: object) -> list[dict[str, Any]]:
        return list(json.loads(self.get("/v1/methods", where)))

    def profile(self, kind: str, by: str | None = None, **where: object) -> Profile:
        return Profile.parse(self.get("/v1/profile", where, kind=kind, format="collapsed", by=by))


def recorded_profile(recording: Path, *flags: str) -> Profile:
    """What `jvmpulse profile` makes of a file that the agent wrote."""
    return Profile.parse(jvmpulse("profile", recording, "--format", "collapsed", *flags).stdout)
