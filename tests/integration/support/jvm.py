"""Runs JVMs, with or without the agent. A crash or a hang is an error."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import harness
from support.jdks import Jdk
from support.paths import AGENT
from support.waiting import wait_until

_MEASUREMENT = re.compile(r"^([\w.\-]+)=(.*)$", re.M)
_CHOSEN_RATE = re.compile(r"\b(cpu|wall|alloc|native)=\d")
_CRASH_LOG_LINES = 80

# On a busy machine the default of 2 s could cost a test its last window. A flag overrides this.
PATIENT_EXIT = {"JVMPULSE_FLUSH_TIMEOUT": "60s"}


def agent_flag(options: str) -> str:
    return f"-agentpath:{AGENT}={options}" if options else f"-agentpath:{AGENT}"


def read_records(path: Path, record_type: str | None = None) -> list[dict[str, Any]]:
    """The records in a plain file that the agent wrote."""
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    return [record for record in records if record_type in (None, record["type"])]


def _number_or_text(text: str) -> Any:
    for convert in (int, float):
        with contextlib.suppress(ValueError):
            return convert(text)
    return text


@dataclass(frozen=True)
class Result:
    returncode: int
    stdout: str
    stderr: str
    pid: int
    cwd: Path

    @property
    def measured(self) -> dict[str, Any]:
        """The key=value lines that the workload printed, with numbers converted."""
        return {key: _number_or_text(value) for key, value in _MEASUREMENT.findall(self.stdout)}


class Jvm:
    """A running JVM. As a context manager, it kills the JVM on the way out."""

    def __init__(
        self, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str] | None = None
    ) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("JVMPULSE_")}
        self.cwd = cwd
        self._output = Path(tempfile.mkdtemp(prefix="output-", dir=cwd.parent))
        with open(self._output / "out", "wb") as out, open(self._output / "err", "wb") as err:
            self.process = subprocess.Popen(
                command,
                cwd=cwd,
                env={**inherited, **PATIENT_EXIT, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
            )
        self.pid = self.process.pid

    def __enter__(self) -> "Jvm":
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    @property
    def stdout(self) -> str:
        return (self._output / "out").read_text("utf-8", "replace")

    @property
    def stderr(self) -> str:
        return (self._output / "err").read_text("utf-8", "replace")

    def wait_for_output(self, text: str, timeout: float = 60) -> None:
        def printed_or_ended() -> bool:
            return self.process.poll() is not None or text in self.stdout

        wait_until(printed_or_ended, f"the JVM to print {text!r}", timeout)
        if text not in self.stdout:
            self._check_no_crash()
            raise AssertionError(f"the JVM ended without printing {text!r}\n{self.stderr}")

    def send_line(self, line: str = "") -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def order(self, what: str = "call") -> None:
        """Has a workload that takes orders, such as Attached, carry one out."""
        done = self.stdout.count("done ")
        self.send_line(what)
        self.wait_for_output(f"done {done + 1}.")

    def wait(self, timeout: float = 120, check: bool = True) -> Result:
        """Closes the JVM's stdin and waits for its end. With `check`, it must exit with 0."""
        try:
            self.process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            self._dump_threads_and_kill()
            raise AssertionError(
                f"the JVM hung for {timeout} s\n{self.stdout}\n{self.stderr}"
            ) from None
        self._check_no_crash()
        code = self.process.returncode
        if check and code != 0:
            raise AssertionError(f"the JVM exited with {code}\n{self.stdout}\n{self.stderr}")
        return Result(code, self.stdout, self.stderr, self.pid, self.cwd)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()

    def _dump_threads_and_kill(self) -> None:
        self.process.send_signal(signal.SIGQUIT)
        time.sleep(2)  # A hung JVM may never print, so there is nothing to wait on.
        if gdb := shutil.which("gdb"):  # One that cannot reach a safepoint prints no dump.
            command = ["timeout", "60", gdb, "-p", str(self.pid), "-batch"]
            command += ["-ex", "thread apply all backtrace 40"]
            with (self._output / "native-stacks").open("w") as stacks:
                subprocess.run(command, stdout=stacks, stderr=stacks, check=False)
        self.kill()
        self._check_no_crash()

    def _check_no_crash(self) -> None:
        log = self.cwd / f"hs_err_pid{self.pid}.log"
        if log.exists():
            head = log.read_text("utf-8", "replace").splitlines()[:_CRASH_LOG_LINES]
            raise AssertionError("\n".join([f"the JVM crashed; see {log}", *head]))
        if self.process.returncode in (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT):
            name = signal.Signals(-self.process.returncode).name
            raise AssertionError(f"the JVM died of {name}\n{self.stderr}")


class Java:
    """Starts programs on one JDK, each in a new folder under `scratch` unless given a `cwd`."""

    def __init__(self, jdk: Jdk, scratch: Path) -> None:
        self.jdk = jdk
        self._scratch = scratch
        self._started: list[Jvm] = []

    def start(
        self,
        workload: str,
        *args: object,
        options: str | None = "",
        jvm_flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        launcher: Sequence[str] = (),
    ) -> Jvm:
        """Starts a harness class, or any class by its full name. options=None omits the agent."""
        command: list[str | Path] = [*launcher, self.jdk.java, "-cp", harness.classpath(self.jdk)]
        command.append(f"-Djava.library.path={harness.native_folder()}")
        if options is not None:
            command.append(agent_flag(options))
        if _CHOSEN_RATE.search(options or ""):  # A test that chooses a rate is to get it.
            env = {"JVMPULSE_BUDGET": "off", **(env or {})}
        command += [*jvm_flags, workload if "." in workload else f"{harness.PACKAGE}.{workload}"]
        command += [str(arg) for arg in args]
        jvm = Jvm(command, cwd or Path(tempfile.mkdtemp(prefix="jvm-", dir=self._scratch)), env)
        self._started.append(jvm)
        return jvm

    def run(
        self, workload: str, *args: object, timeout: float = 120, check: bool = True, **how: Any
    ) -> Result:
        """Like start, but waits for the end."""
        with self.start(workload, *args, **how) as jvm:
            return jvm.wait(timeout, check)

    def close(self) -> None:
        for jvm in self._started:
            jvm.kill()
