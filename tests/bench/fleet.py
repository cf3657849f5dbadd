"""Replays Spark executors' recordings as a fleet, and measures a store under it."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

from support.clickhouse import ClickHouse
from support.collector import Collector
from support.paths import BUILD, ROOT
from support.wire import post

WINDOW_SECONDS = 10
WINDOWS_PER_HOUR = 360
MIB = 1 << 20
# What the page sends for a graph 1,280 pixels wide.
MIN_WIDTH = "0.0781"
QUERY_RUNS = 5
CONNECTIONS = 32
ATTEMPTS = 5
MERGE_PATIENCE_SECONDS = 600
MIN_JVMS_PER_CORE = 500
MAX_MEMORY_MIB = 512
MAX_QUERY_SECONDS = 2


@dataclass
class Store:
    collector: Collector
    engine: ClickHouse | None

    def cpu_seconds(self) -> tuple[float, float]:
        """Of the collector, and of ClickHouse."""
        engine = cpu_seconds(self.engine.process.pid) if self.engine else 0.0
        return cpu_seconds(self.collector.process.pid), engine

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.collector.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def await_merges(self) -> None:
        """A replay is far faster than life, and leaves ClickHouse a backlog."""
        deadline = time.monotonic() + MERGE_PATIENCE_SECONDS
        while self.engine and time.monotonic() < deadline:
            time.sleep(3)
            if self.engine.query("SELECT count() FROM system.merges") == "0\n":
                return

    def stored_bytes(self) -> int:
        if self.engine:
            parts = "FROM system.parts WHERE active AND database = 'fleet'"
            return int(self.engine.query(f"SELECT sum(bytes_on_disk) {parts}"))
        self.collector.stop()  # Applies the write-ahead log.
        return (self.collector.data / "jvmpulse.db").stat().st_size


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def open_store(name: str, folder: Path) -> Iterator[Store]:
    with contextlib.ExitStack() as stack:
        engine = stack.enter_context(ClickHouse(folder)) if name == "clickhouse" else None
        flags = ["--store", engine.store("fleet")] if engine else ["--max-size", "off"]
        yield Store(stack.enter_context(Collector(folder, "--retain", "off", *flags)), engine)


def record_executors(folder: Path) -> list[Path]:
    command = [str(ROOT / "examples/spark/run"), f"file={folder}/spark-%p.jsonl"]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return [
        file for file in folder.glob("spark-*.jsonl") if '"role":"executor"' in file.read_text()
    ]


class Batches:
    """The generator's output, for several threads."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._lock = threading.Lock()
        self._bodies = map(stream.read, iter(lambda: int(stream.readline()), 0))

    def take(self) -> bytes | None:
        with self._lock:
            return next(self._bodies, None)


def post_all(store: Store, batches: Batches) -> int:
    """Returns the bytes that it sent. After a 503 it tries again, as an agent does."""
    sent = 0
    while body := batches.take():
        for _ in range(ATTEMPTS):
            reply = post(store.collector, body)
            if reply.status != HTTPStatus.SERVICE_UNAVAILABLE:
                break
        if reply.status != HTTPStatus.OK:
            sys.exit(f"a batch was not stored: {reply.status} {reply.body!r}")
        sent += len(body)
    return sent


def replay(
    store: Store, recordings: list[Path], jvms: int, windows: int, content: str
) -> dict[str, Any]:
    """Posts every batch, and returns the generator's account of them with the time they cover."""
    # Half past, so that an hour spans two of the stores' periods, as most hours do.
    start = (int(time.time()) // 3600 * 3600 - 5400 - windows // WINDOWS_PER_HOUR * 3600) * 1000
    numbers = map(str, (jvms, windows, start))
    command = [str(BUILD / "tests/bench/fleet_replay"), *numbers, content, *map(str, recordings)]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=MIB) as generator:
        assert generator.stdout
        batches = Batches(generator.stdout)
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            senders = [pool.submit(post_all, store, batches) for _ in range(CONNECTIONS)]
        sent = sum(sender.result() for sender in senders)
        account = json.load(generator.stdout)
    end = start + windows * WINDOW_SECONDS * 1000
    return {**account, "from": start, "to": end, "sent": sent, "seconds": time.monotonic() - began}


def describe_stacks(account: dict[str, Any]) -> None:
    for name in ("recorded", "replayed"):
        tally = account[name]
        print(
            f"  {name}: {tally['samples']:,} CPU samples, {tally['distinct']:,} distinct stacks, "
            f"{tally['once'] / tally['distinct']:.0%} of them seen once"
        )


def verdict(met: bool) -> bool:
    print("  target met" if met else "  TARGET MISSED", flush=True)
    return met


def check_total(store: Store, account: dict[str, Any]) -> dict[str, Any]:
    query = {"kind": "cpu", "format": "tree", "min-width": MIN_WIDTH}
    query |= {"from": account["from"], "to": account["to"]}
    tree = dict(json.loads(store.collector.get("/v1/profile", {"service": "fleet"}, **query)))
    if tree["total"] != account["weight"]:
        sys.exit(f"the flame graph's total is {tree['total']}, but {account['weight']} was sent")
    return tree


def measure_ingest(store: Store, recordings: list[Path], jvms: int, windows: int) -> bool:
    print(f"ingest of {jvms} JVMs, {windows} windows each")
    before = store.cpu_seconds()
    account = replay(store, recordings, jvms, windows, "all")
    batches = jvms * windows
    after = store.cpu_seconds()
    own, engine = (after[0] - before[0]) / batches, (after[1] - before[1]) / batches
    peak = store.peak_mib()
    check_total(store, account)
    stored = store.stored_bytes() / batches
    describe_stacks(account)
    print(
        f"  a batch: {account['sent'] / batches / 1024:.0f} KiB sent, "
        f"{account['seconds'] / batches * 1000:.1f} ms elapsed, "
        f"{own * 1000:.1f} ms of collector CPU"
        + (f", {engine * 1000:.1f} ms of ClickHouse CPU" if store.engine else "")
    )
    print(f"  {WINDOW_SECONDS / own:.0f} JVMs for each collector core, in {peak:.0f} MiB")
    print(f"  {stored * WINDOWS_PER_HOUR * 24 / MIB:.0f} MiB stored for each JVM-day")
    return verdict(WINDOW_SECONDS / own >= MIN_JVMS_PER_CORE and peak < MAX_MEMORY_MIB)


def measure_query(store: Store, account: dict[str, Any]) -> bool:
    store.await_merges()
    elapsed = []
    before = sum(store.cpu_seconds())
    for _ in range(QUERY_RUNS):
        began = time.monotonic()
        tree = check_total(store, account)
        elapsed.append(time.monotonic() - began)
    cpu = (sum(store.cpu_seconds()) - before) / QUERY_RUNS
    describe_stacks(account)
    nodes = json.dumps(tree).count('"children": [')
    runs = ", ".join(f"{seconds:.2f}" for seconds in elapsed)
    print(f"  {nodes:,} nodes in {runs} s; {cpu:.2f} s of CPU each")
    print(f"  the collector's peak memory: {store.peak_mib():.0f} MiB")
    return verdict(statistics.median(elapsed) < MAX_QUERY_SECONDS)


def load_and_query(name: str, folder: Path, recordings: list[Path], jvms: int) -> bool:
    print(f"flame graph of {jvms} JVMs over an hour")
    loaded = folder / "loaded.json"
    with open_store(name, folder) as store:
        if not loaded.exists():
            loaded.write_text(json.dumps(replay(store, recordings, jvms, WINDOWS_PER_HOUR, "cpu")))
        return measure_query(store, json.loads(loaded.read_text()))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/fleet", description=__doc__)
    add = parser.add_argument
    add("recordings", nargs="*", type=Path, help="by default, examples/spark makes them")
    add("--store", choices=["sqlite", "clickhouse"], default="sqlite")
    add("--ingest-jvms", type=int, default=500, metavar="N")
    add("--ingest-windows", type=int, nargs="*", default=[2, 20], metavar="N", help="a run each")
    add("--query-jvms", type=int, nargs="*", default=[10, 100], metavar="N", help="a run each")
    add("--keep", type=Path, metavar="FOLDER", help="keep the queried stores there, and reuse them")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    met = []
    with tempfile.TemporaryDirectory(prefix="jvmpulse-fleet-") as scratch:
        recordings = options.recordings or record_executors(Path(scratch))
        for windows in options.ingest_windows:
            with open_store(options.store, Path(tempfile.mkdtemp(dir=scratch))) as store:
                met.append(measure_ingest(store, recordings, options.ingest_jvms, windows))
        for jvms in options.query_jvms:
            folder = (options.keep or Path(scratch)).resolve() / f"{options.store}-{jvms}"
            met.append(load_and_query(options.store, folder, recordings, jvms))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
