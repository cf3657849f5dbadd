"""A collector on either store, as tests/bench/fleet loads and watches it."""

import contextlib
import json
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from typing import Any

from support.clickhouse import ClickHouse
from support.collector import Collector
from support.wire import post

MIB = 1 << 20
ATTEMPTS = 20
PATIENCE_SECONDS = 3600
ROLLUP_TABLES = ("slots", "rollups", "contents")
# The part of all contents that the latest builds of one level's slots name.
LEVEL_SHARE = """
SELECT sumIf(size, level = {level} AND content IN (
    SELECT content FROM rollups WHERE generation IN (
        SELECT argMax(generation, changes) FROM slots GROUP BY level, start_millis))) / sum(size)
FROM (SELECT level, content, length(totals) + length(stacks) AS size FROM contents)"""


def cpu_seconds(pid: int) -> float:
    """Python lacks clock_getcpuclockid(), which gives this id on Linux."""
    return time.clock_gettime(~pid << 3 | 2)


class Store:
    def __init__(self, folder: Path, engine: ClickHouse | None) -> None:
        self.folder = folder
        self.engine = engine
        self.collector = self._start()

    def _start(self) -> Collector:
        flags = ["--store", self.engine.store("fleet")] if self.engine else ["--max-size", "off"]
        return Collector(self.folder, "--retain", "off", *flags)

    def restart(self) -> None:
        self.collector.stop()
        self.collector = self._start()

    def ask(self, route: str, where: dict[str, object], **parameters: object) -> Any:
        return json.loads(self.collector.get(f"/v1/{route}", where, **parameters))

    def cpu_seconds(self) -> tuple[float, float]:
        """Of the collector, and of ClickHouse."""
        engine = cpu_seconds(self.engine.process.pid) if self.engine else 0.0
        return cpu_seconds(self.collector.process.pid), engine

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.collector.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def metric(self, name: str) -> float:
        found = re.search(rf"^{name} (\S+)$", self.collector.get("/metrics"), re.M)
        return float(found[1] if found else sys.exit(f"/metrics lacks {name}"))

    def settle(self) -> None:
        """A replay is far faster than life, and leaves the compactor and ClickHouse a backlog."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.metric("jvmpulse_rollup_backlog_slots") > 0 or (
            self.engine and self.engine.query("SELECT count() FROM system.merges") != "0\n"
        ):
            if time.monotonic() > deadline:
                sys.exit(f"the store did not settle\n{self.collector.stderr}")
            time.sleep(1)

    def _table_bytes(self, test: str) -> int:
        assert self.engine
        parts = f"FROM system.parts WHERE active AND database = 'fleet' AND {test}"
        return int(self.engine.query(f"SELECT sum(bytes_on_disk) {parts}"))

    def stored_bytes(self) -> int:
        if self.engine:
            return self._table_bytes("true")
        self.restart()  # Applies the write-ahead log.
        return (self.collector.data / "jvmpulse.db").stat().st_size

    def rollups(self) -> dict[str, tuple[int, int]]:
        """The span and the bytes of each resolution. With ClickHouse, the route has no bytes."""
        levels = [each for each in self.ask("resolutions", {}) if each["spanMillis"]]
        for level, each in enumerate(levels):
            if self.engine:
                share = float(self.engine.query(LEVEL_SHARE.format(level=level), "fleet"))
                each["bytes"] = round(share * self._table_bytes(f"table IN {ROLLUP_TABLES}"))
        return {each["name"]: (each["spanMillis"], each["bytes"]) for each in levels}

    def raw_bytes(self) -> int:
        """All that is no rollup, so the indexes count too."""
        if self.engine:
            return self._table_bytes(f"table NOT IN {ROLLUP_TABLES}")
        return self.stored_bytes() - sum(size for _, size in self.rollups().values())

    def _post(self, body: bytes) -> None:
        """After a 503 it tries again, as an agent does."""
        for _ in range(ATTEMPTS):
            reply = post(self.collector, body)
            if reply.status != HTTPStatus.SERVICE_UNAVAILABLE:
                break
            time.sleep(1)
        if reply.status != HTTPStatus.OK or reply.json["duplicates"] or reply.json["expired"]:
            sys.exit(f"a batch was not stored: {reply.status} {reply.body!r}")

    def post_all(self, bodies: Iterable[bytes], connections: int) -> None:
        lock, left = threading.Lock(), iter(bodies)

        def take() -> bytes | None:
            with lock:
                return next(left, None)

        def send() -> None:
            while body := take():
                self._post(body)

        with ThreadPoolExecutor(connections) as pool:
            for sender in [pool.submit(send) for _ in range(connections)]:
                sender.result()


@contextlib.contextmanager
def open_store(name: str, folder: Path) -> Iterator[Store]:
    with ClickHouse(folder) if name == "clickhouse" else contextlib.nullcontext() as engine:
        store = Store(folder, engine)
        try:
            yield store
        finally:
            store.collector.stop()
