"""Measures what jvmpulse and its peers cost each workload, beside the bare JVM."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from report import BARE, Results, print_tables, print_verdicts
from setups import SETUPS, USUAL_SETUPS, Trial
from support import jdks
from support.collector import Collector
from workloads import WORKLOADS, Figures, Readings, Workload

TIMEOUT_SECONDS = 900
# A child's peak memory is never below its parent's, and this process grows as it reads profiles.
LAUNCHER = ProcessPoolExecutor(1, get_context("spawn"))


def measure(command: Sequence[str], folder: Path) -> Readings:
    """Runs the command. Its CPU time and memory include the agent's, but not the collector's."""
    log = folder / "output.log"
    with open(log, "wb") as output:
        start = time.monotonic_ns()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
    watchdog.start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
    finally:
        watchdog.cancel()
    elapsed = (time.monotonic_ns() - start) / 1e9
    process.returncode = os.waitstatus_to_exitcode(status)
    text = log.read_text(errors="replace")
    if process.returncode != 0:
        sys.exit(f"{command[0]} exited with {process.returncode}\n{text}")
    printed = re.findall(r"^(\w+)=([\d.]+)$", text, re.MULTILINE)
    return {key: float(value) for key, value in printed} | {
        "launchNanoTime": start,
        "elapsed": elapsed,
        "cpu": usage.ru_utime + usage.ru_stime,
        "peakMib": usage.ru_maxrss / 1024,
    }


def run_trial(
    name: str, setup_name: str, workload: Workload, collector: Collector, scratch: Path
) -> tuple[Readings, Figures]:
    """Returns the readings, and the figures that only this setup has."""
    setup = SETUPS[setup_name]
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        trial = Trial(f"{name}-{setup_name}", workload, collector, Path(folder))
        command = workload.command(trial.folder, setup.jvm_flags(trial))
        readings = LAUNCHER.submit(measure, command, trial.folder).result()
        if not setup.did_its_job(trial):
            sys.exit(f"{trial.name} did not record what it should have")
    print(f"{trial.name}: {readings['elapsed']:.2f} s", file=sys.stderr)
    return readings, setup.own_figures(trial, readings)


def run_rounds(workload: Workload, setups: list[str], rounds: int, scratch: Path) -> Results:
    """Each round runs every setup once. The order rotates, so that drift favours none."""
    results: Results = {setup: [] for setup in setups}
    with Collector(scratch) as collector:
        run_trial("warm-up", BARE, workload, collector, scratch)
        for index in range(rounds):
            first = index % len(setups)
            runs = {
                setup: run_trial(f"round-{index + 1}", setup, workload, collector, scratch)
                for setup in setups[first:] + setups[:first]
            }
            for setup, (readings, own) in runs.items():
                results[setup].append(workload.figures(readings, runs[BARE][0]) | own)
    return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    add = parser.add_argument
    add("--rounds", type=int, help="default: 30 for the shortest, and 6 for the rest")
    add("--jdk", type=int, choices=[n for n in jdks.installed() if n >= 11])
    add("--workload", action="append", choices=WORKLOADS, help="default: all")
    add("--setup", action="append", choices=SETUPS, help=f"default: {', '.join(USUAL_SETUPS)}")
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    jdk = jdks.find(arguments.jdk) if arguments.jdk else jdks.preferred(11)
    machine = f"{len(os.sched_getaffinity(0))} {platform.machine()} cores"
    setups = list(dict.fromkeys([BARE, *(arguments.setup or USUAL_SETUPS)]))
    everything: dict[str, Results] = {}
    for name in arguments.workload or WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch:
            workload = WORKLOADS[name](jdk, Path(scratch) / name)
            rounds = arguments.rounds or workload.rounds
            everything[name] = run_rounds(workload, setups, rounds, Path(scratch))
        print(f"\n== {workload.title}; JDK {workload.jdk.version}; {machine}; rounds: {rounds}")
        print_tables(everything[name])
    return 0 if print_verdicts(everything) else 1


if __name__ == "__main__":
    sys.exit(main())
