"""Measures what each setup costs a workload, beside the bare JVM."""

import argparse
import math
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from setups import SETUPS, Trial
from support import jdks
from support.collector import Collector
from workloads import WORKLOADS, Workload

TIMEOUT_SECONDS = 900

Figures = dict[str, float]


def measure(command: Sequence[str], folder: Path) -> Figures:
    """Runs the command. Its CPU time and memory include the agent's, but not the collector's."""
    log = folder / "output.log"
    with open(log, "wb") as output:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
    watchdog.start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
    finally:
        watchdog.cancel()
    elapsed = time.monotonic() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{command[0]} exited with {process.returncode}\n{log.read_text()}")
    work = re.search(r"^workNanos=(\d+)$", log.read_text(errors="replace"), re.MULTILINE)
    return {
        **({"work alone (s)": int(work[1]) / 1e9} if work else {}),
        "elapsed (s)": elapsed,
        "CPU (s)": usage.ru_utime + usage.ru_stime,
        "peak RSS (MiB)": usage.ru_maxrss / 1024,
    }


def run_trial(setup_name: str, trial: Trial) -> Figures:
    setup = SETUPS[setup_name]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        figures = measure(trial.workload.command(folder, setup.jvm_flags(trial)), folder)
    if not setup.did_its_job(trial):
        sys.exit(f"{trial.name} did not record what it should have")
    print(f"{trial.name}: {figures['elapsed (s)']:.2f} s", file=sys.stderr)
    return figures


def run_rounds(
    workload: Workload, setups: list[str], rounds: int, collector: Collector
) -> dict[str, list[Figures]]:
    """Each round runs every setup once. The order rotates, so that drift favours none."""
    run_trial(workload.baseline, Trial("warm-up", workload, collector))
    results: dict[str, list[Figures]] = {setup: [] for setup in setups}
    for index in range(rounds):
        first = index % len(setups)
        for setup in setups[first:] + setups[:first]:
            trial = Trial(f"round-{index + 1}-{setup}", workload, collector)
            results[setup].append(run_trial(setup, trial))
    return results


def median_and_range(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def median_and_interval(values: list[float], form: str) -> str:
    """The 95% confidence interval of the median, from order statistics. It needs six values."""
    ordered, count = sorted(values), len(values)
    left_out = 0
    while sum(math.comb(count, k) for k in range(left_out + 2)) <= 0.025 * 2**count:
        left_out += 1
    return median_and_range(ordered[left_out : count - left_out], form)


def print_tables(results: dict[str, list[Figures]], baseline: str) -> None:
    for figure in results[baseline][0]:
        print(f"\n{figure:<20}{'median (range)':<30}against {baseline} (95% interval)")
        bases = [figures[figure] for figures in results[baseline]]
        for setup, rounds in results.items():
            values = [figures[figure] for figures in rounds]
            changes = [value / base - 1 for value, base in zip(values, bases, strict=True)]
            change = "" if setup == baseline else median_and_interval(changes, "+.1%")
            print(f"  {setup:<18}{median_and_range(values, '.2f'):<30}{change}".rstrip())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--rounds", type=int, default=6, help="default: %(default)s")
    parser.add_argument("--jdk", type=int, choices=[n for n in jdks.installed() if n >= 11])
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="default: all")
    parser.add_argument("--setup", action="append", choices=SETUPS, help="default: all")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    jdk = jdks.find(arguments.jdk) if arguments.jdk else jdks.preferred(11)
    machine = f"{len(os.sched_getaffinity(0))} {platform.machine()} cores"
    for name in arguments.workload or WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch, Collector(Path(scratch)) as collector:
            workload = WORKLOADS[name](jdk, Path(scratch) / name)
            setups = list(dict.fromkeys([workload.baseline, *(arguments.setup or SETUPS)]))
            results = run_rounds(workload, setups, arguments.rounds, collector)
        version = workload.jdk.version
        print(f"\n{workload.title}; JDK {version}; {machine}; rounds: {arguments.rounds}")
        print_tables(results, workload.baseline)


if __name__ == "__main__":
    main()
