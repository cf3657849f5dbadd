"""Replays real recordings as fleets, and measures a collector and its page under them."""

import argparse
import contextlib
import gzip
import heapq
import json
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

from playwright.sync_api import Browser

from fleet_model import WINDOW_MILLIS, Batch, Jvm, Pool, Program, Sums, Text
from fleet_record import record_all
from fleet_store import MIB, Store, open_store
from fleet_views import Load, Range, address, graph, load, views, zoom_path
from support.browser import chromium

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
GIB = 1 << 30
KINDS = ["cpu", "wall", "alloc", "lock"]
BUSY_SAMPLES = 1000  # One core, at the default 10 ms.
SMALL_SAMPLES = 20
AGENT_GZIP_LEVEL = 3
AGENT_CONNECTIONS = 32
BULK_CONNECTIONS = 2
BULK_BYTES = 12 * MIB
EXECUTORS_PER_APP = 20
APP_SPACING_MILLIS = 90_000
SERVICES = 50

MAX_VIEW_SECONDS = 1
MAX_VIEW_MEMORY_MIB = 256
MAX_DOWNLOAD_MIB = 5
MAX_GROWTH = 2
MAX_RAW_DAY_MIB = 200
MIN_JVMS_PER_CORE = 1500
MAX_INGEST_MEMORY_MIB = 512
DEFAULT_MAX_SIZE = 10 * GIB
WANTED_JVM_DAYS = 14 * 100

Where = dict[str, object]


class Ledger:
    """What was sent, by the start of its window."""

    def __init__(self, rows: Iterable[list[int]] = ()) -> None:
        self._sums = defaultdict(Sums, {start: Sums(*sums) for start, *sums in rows})

    def enter(self, jvms: list[Jvm]) -> Iterator[Batch]:
        """Gives the batches in the order of their times."""
        for batch in heapq.merge(*(jvm.batches() for jvm in jvms), key=lambda batch: batch.start):
            sums = self._sums[batch.start]
            sums.cpu += batch.sums.cpu
            sums.stage_cpu += batch.sums.stage_cpu
            sums.calls += batch.sums.calls
            yield batch

    def within(self, span: Range) -> Sums:
        rows = [
            vars(sums).values() for at, sums in self._sums.items() if span.start <= at < span.end
        ]
        return Sums(*map(sum, zip(*rows, strict=True)))

    def rows(self) -> list[list[int]]:
        return [[start, *astuple(sums)] for start, sums in self._sums.items()]


def in_bulk(batches: Iterable[Batch]) -> Iterator[bytes]:
    parts: list[Text] = []
    size = 0
    for batch in batches:
        parts += batch.parts
        size += sum(map(len, batch.parts))
        if size > BULK_BYTES:
            yield b"".join(parts)
            parts, size = [], 0
    if parts:
        yield b"".join(parts)


def check(what: str, answered: int, sent: int) -> None:
    if answered != sent:
        sys.exit(f"{what} is {answered}, but {sent} was sent")


def check_totals(store: Store, ledger: Ledger, where: Where, span: Range) -> None:
    sent, auto = ledger.within(span), {"resolution": "auto", **span.parameters}
    check("the flame graph's total", graph(store, where, span)["total"], sent.cpu)
    points = store.ask("timeline", where, **auto)["points"]
    check("the timeline's sum", sum(value for _, value in points), sent.cpu)
    methods = store.ask("methods", where, per="total", **auto)
    check("the count of calls", sum(row["count"] for row in methods), sent.calls)
    if "appId" in where:
        rows = store.ask("application", where, **auto)["rows"]
        check("the stages' CPU time", sum(row["cpu"] for row in rows), sent.stage_cpu)


@dataclass
class Bench:
    options: argparse.Namespace
    folder: Path
    recordings: list[Path]
    browser: Browser
    store_name: str
    midnight: int
    missed: int = 0

    def judge(self, figures: str, met: bool) -> None:
        print(f"  {figures}{'' if met else '  TARGET MISSED'}", flush=True)
        self.missed += not met

    def pool(self, program: str, size: int, cpu_samples: int, kinds: list[str]) -> Pool:
        pool = Pool(self.folder, Program(program, self.recordings), size, cpu_samples, kinds)
        for name, tally in pool.tallies.items():
            print(
                f"  {name}: {tally['samples']:,} CPU samples, {tally['distinct']:,} distinct "
                f"stacks, {tally['once'] / tally['distinct']:.0%} of them seen once"
            )
        return pool

    def busy_jvms(self, pool: Pool, count: int, start: int, windows: int) -> list[Jvm]:
        apart = len(pool.windows) // count
        return [Jvm(pool, n, "etl", start, windows, n * apart, "app-etl", n) for n in range(count)]

    @contextlib.contextmanager
    def loaded(
        self, name: str, jvms: Callable[[], list[Jvm]], base: Store | None = None
    ) -> Iterator[tuple[Store, Ledger]]:
        """A store with the JVMs' batches, on top of a copy of `base`. It may be a kept one."""
        folder = self.folder / f"{self.store_name}-{name}"
        account = folder / "ledger.json"
        is_kept = account.exists()
        if not is_kept:
            shutil.rmtree(folder, ignore_errors=True)
            if base:
                shutil.copytree(base.folder, folder, symlinks=True)
        ledger = Ledger(json.loads(account.read_text()) if account.exists() else [])
        if not is_kept:
            account.unlink(missing_ok=True)  # The base's. A store that has one is complete.
        with open_store(self.store_name, folder) as store:
            if not is_kept:
                batches, began = ledger.enter(jvms()), time.monotonic()
                store.post_all(in_bulk(batches), BULK_CONNECTIONS)
                posted = time.monotonic()
                store.settle()
                print(
                    f"  loaded in {posted - began:.0f} s, compacted {time.monotonic() - posted:.0f}"
                    f" s later; {store.cpu_seconds()[0]:.0f} s of collector CPU, "
                    f"{store.peak_mib():.0f} MiB; {store.stored_bytes() / MIB:,.0f} MiB stored"
                )
                account.write_text(json.dumps(ledger.rows()))
            store.settle()
            yield store, ledger

    def view(self, store: Store, name: str, view: str, tenth: str | None = None) -> Load:
        cost = load(self.browser, store, view, self.options.runs)
        figures = (
            f"{name:<19}{cost.seconds:6.2f} s {cost.cpu_seconds:6.2f} s of CPU "
            f"{cost.requests:3} requests {cost.downloaded_mib:6.2f} MiB down "
            f"{cost.peak_mib:4.0f} MiB peak"
        )
        met = cost.seconds <= MAX_VIEW_SECONDS and cost.peak_mib < MAX_VIEW_MEMORY_MIB
        met &= cost.downloaded_mib < MAX_DOWNLOAD_MIB
        if tenth:
            short = load(self.browser, store, tenth, self.options.runs)
            figures += (
                f"; a tenth of the range {short.seconds:5.2f} s, {short.cpu_seconds:5.2f} CPU"
            )
            met &= cost.seconds <= MAX_GROWTH * short.seconds
            cost.faults += short.faults
        self.judge("\n    ".join([figures, *cost.faults]), met and not cost.faults)
        return cost

    def all_views(
        self, store: Store, ledger: Ledger, where: Where, app: str | None, span: Range
    ) -> None:
        minutes = max(2, (span.end - span.start) // 10 // MINUTE)
        tenth = Range(span.end - minutes * MINUTE, span.end)
        for each in (span, tenth, Range(span.start + 20_000, span.end - 20_000)):
            check_totals(store, ledger, where, each)
        zoom = zoom_path(graph(store, where, span))
        process = store.ask("processes", {"appId": app} if app else where)[0]["processUuid"]
        short = views(where, app, process, tenth, zoom) if where else {}
        for name, view in views(where, app, process, span, zoom).items():
            if self.options.views is None or name in self.options.views:
                self.view(store, name, view, short.get(name))

    def ingest(self) -> None:
        count, windows = self.options.ingest_jvms, self.options.ingest_minutes * 6
        batches = count * windows
        print(f"ingest of {count} busy JVMs, {windows} windows each")
        pool = self.pool("executor", max(batches, self.options.pool), BUSY_SAMPLES, KINDS)
        start, ledger = self.midnight - 12 * HOUR, Ledger()
        bodies = [
            gzip.compress(b"".join(batch.parts), AGENT_GZIP_LEVEL)
            for batch in ledger.enter(self.busy_jvms(pool, count, start, windows))
        ]
        with (
            tempfile.TemporaryDirectory(dir=self.folder) as folder,
            open_store(self.store_name, Path(folder)) as store,
        ):
            before, began = store.cpu_seconds(), time.monotonic()
            store.post_all(bodies, AGENT_CONNECTIONS)
            store.settle()
            elapsed, after, peak = time.monotonic() - began, store.cpu_seconds(), store.peak_mib()
            check_totals(store, ledger, {"appId": "app-etl"}, Range(start, start + DAY))
            raw = store.raw_bytes()
        own, engine = (after[0] - before[0]) / batches, (after[1] - before[1]) / batches
        print(
            f"  a batch: {sum(map(len, bodies)) / batches / 1024:.0f} KiB sent, "
            f"{elapsed / batches * 1000:.1f} ms elapsed, {own * 1000:.1f} ms of collector CPU"
            + (f", {engine * 1000:.1f} ms of ClickHouse CPU" if engine else "")
        )
        print(f"  {raw / batches * DAY / WINDOW_MILLIS / MIB:.0f} MiB raw for a JVM-day")
        per_core = WINDOW_MILLIS / 1000 / own
        self.judge(
            f"{per_core:,.0f} JVMs for each collector core, with compaction, in {peak:.0f} MiB",
            per_core >= MIN_JVMS_PER_CORE and peak < MAX_INGEST_MEMORY_MIB,
        )

    def storage(self, store: Store, count: int, stored: Range) -> None:
        """A pruned rollup hardly grows with its span, so a part of a slot counts as a whole one."""
        raw = store.raw_bytes() / count * DAY / (stored.end - stored.start)
        self.judge(f"raw: {raw / MIB:.0f} MiB for a JVM-day", raw <= MAX_RAW_DAY_MIB * MIB)
        daily = {"raw": raw}
        for name, (span, size) in store.rollups().items():
            slots = (stored.end - 1) // span - stored.start // span + 1
            daily[name] = size / count / slots * DAY / span
            print(f"  {name}: {size / MIB:.1f} MiB, or {daily[name] / MIB:.2f} for a JVM-day")
        sizes = list(daily.values())
        held = {name: DEFAULT_MAX_SIZE / sum(sizes[i:]) for i, name in enumerate(daily) if sizes[i]}
        days = ", ".join(f"{name} {jvm_days:,.0f}" for name, jvm_days in held.items())
        figures = f"busy JVM-days in 10 GiB, each resolution with the coarser ones: {days}"
        self.judge(figures, max(held.values()) >= WANTED_JVM_DAYS)

    def busy(self) -> None:
        count, minutes, size = self.options.busy_jvms, self.options.busy_minutes, self.options.pool
        print(f"{count} busy JVMs over {minutes} minutes")
        # No slot but a minute's ends at the range's edges, and there is data beyond both.
        start = self.midnight - 11 * HOUR - 27 * MINUTE
        span = Range(start, start + minutes * MINUTE)
        stored = Range(span.start - MINUTE, span.end + MINUTE)

        def jvms() -> list[Jvm]:
            pool = self.pool("executor", size, BUSY_SAMPLES, KINDS)
            return self.busy_jvms(pool, count, stored.start, (minutes + 2) * 6)

        with self.loaded(f"busy-{count}-{minutes}-{size}", jvms) as (store, ledger):
            check_totals(store, ledger, {"appId": "app-etl"}, span)
            self.storage(store, count, stored)
            self.all_views(store, ledger, {"service": "etl"}, "app-etl", span)

    def small(self) -> None:
        days, interval = self.options.small_days, self.options.small_interval * 1000
        print(f"3 small JVMs over {days:g} days, with a window every {interval // 1000} s")
        end = self.midnight - 27 * MINUTE
        span = Range(end - round(days * DAY / MINUTE) * MINUTE, end)

        def jvms() -> list[Jvm]:
            pool = self.pool("service", self.options.pool, SMALL_SAMPLES, KINDS)
            start, apart = span.start - MINUTE, len(pool.windows) // 3
            windows = (span.end + MINUTE - start) // interval
            return [
                Jvm(pool, n, "orders", start, windows, n * apart, interval=interval)
                for n in range(3)
            ]

        with self.loaded(f"small-{days:g}-{interval}-{self.options.pool}", jvms) as (store, ledger):
            self.all_views(store, ledger, {"service": "orders"}, None, span)

    def executors(self) -> None:
        """Each store is a copy of the one before, with older applications added."""
        end, counts = self.midnight - 27 * MINUTE, sorted(self.options.executors)
        recent = Range(end - 5 * MINUTE, end)

        def start_of(number: int) -> int:
            return end - (number // EXECUTORS_PER_APP + 1) * APP_SPACING_MILLIS

        def jvm(pool: Pool, number: int) -> Jvm:
            app, executor = divmod(number, EXECUTORS_PER_APP)
            service = f"job-{app % SERVICES}"
            return Jvm(
                pool, number, service, start_of(number), 2, number * 2, f"app-{app}", executor
            )

        base, costs = None, []
        for fewer, count in zip([0, *counts], counts, strict=False):
            print(f"{count:,} past executors")

            def jvms(numbers: range = range(fewer, count)) -> list[Jvm]:
                pool = self.pool("executor", self.options.pool, SMALL_SAMPLES, ["cpu"])
                return [jvm(pool, number) for number in numbers]

            with self.loaded(f"executors-{count}-{self.options.pool}", jvms, base) as (
                base,
                ledger,
            ):
                check_totals(base, ledger, {"appId": "app-0"}, Range(start_of(0), end))
                view = address("profile", {"where": "appId=app-0", **recent.parameters})
                costs.append(self.view(base, "one application", view).seconds)
                if count == counts[-1]:
                    span = Range(start_of(count - 1) // MINUTE * MINUTE, end)
                    self.all_views(base, ledger, {}, "app-0", span)
        growth = max(costs) / costs[0]
        self.judge(f"one application takes {growth:.1f} times as long", growth <= MAX_GROWTH)

    def drivers(self) -> None:
        """No window is used twice, since it is the number of distinct stacks that is tried."""
        start, counts = self.midnight - 11 * HOUR - 27 * MINUTE, self.options.driver_jvms
        span, windows = Range(start, start + HOUR), HOUR // WINDOW_MILLIS
        for count in counts:
            print(f"{count} JVMs that start a Spark driver for an hour")

            def jvms(count: int = count) -> list[Jvm]:
                pool = self.pool("driver", max(counts) * windows, BUSY_SAMPLES, ["cpu"])
                return self.busy_jvms(pool, count, start, windows)

            with self.loaded(f"drivers-{count}", jvms) as (store, ledger):
                check_totals(store, ledger, {"service": "etl"}, span)
                whole = {"where": "service=etl", **span.parameters}
                self.view(store, "flame graph", address("profile", whole))


SCENARIOS = [Bench.ingest, Bench.busy, Bench.small, Bench.executors, Bench.drivers]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/fleet",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add, names = parser.add_argument, [scenario.__name__ for scenario in SCENARIOS]

    def number(flag: str, default: int | list[int], meaning: str) -> None:
        several = "+" if isinstance(default, list) else None
        add(flag, type=int, nargs=several, default=default, metavar="N", help=meaning)

    add("recordings", nargs="*", type=Path, help="of Spark and a service; without them, made anew")
    stores = ["sqlite", "clickhouse"]
    add("--store", nargs="+", choices=stores, default=["sqlite"], help="each in turn")
    add("--only", nargs="+", choices=names, default=names, help="the scenarios to run")
    add("--views", nargs="*", metavar="NAME", help="only these views, which may be none")
    add("--keep", type=Path, metavar="FOLDER", help="keep windows and stores there, and reuse them")
    number("--runs", 1, "loads of each view, of which the median counts")
    number("--pool", 2400, "distinct windows of each program")
    number("--ingest-jvms", 40, "JVMs whose batches come as an agent sends them")
    number("--ingest-minutes", 10, "for how long")
    number("--busy-jvms", 100, "busy Spark executors")
    number("--busy-minutes", 60, "the range of their views")
    add("--small-days", type=float, default=14, metavar="N", help="of three small services")
    number("--small-interval", 10, "seconds between their windows")
    number("--executors", [2000, 20_000, 30_000], "past executors, a store for each number")
    number("--driver-jvms", [2, 24], "drivers that start up, a store for each number")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    missed = 0
    with tempfile.TemporaryDirectory(prefix="jvmpulse-fleet-") as scratch, chromium() as browser:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        recordings = options.recordings or record_all(folder / "recordings")
        # All data ends before this, so the slots of every resolution have ended.
        midnight = folder / "midnight"
        if not midnight.exists():
            midnight.write_text(str(int(time.time() * 1000) // DAY * DAY))
        for store in options.store:
            bench = Bench(options, folder, recordings, browser, store, int(midnight.read_text()))
            for scenario in SCENARIOS:
                if scenario.__name__ in options.only:
                    print(f"== {store}: {scenario.__name__}", flush=True)
                    scenario(bench)
            missed += bench.missed
    print(f"targets missed: {missed}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
