"""Runs the current ClickHouse engine on loopback. `tools/bootstrap engines` installs it."""

import contextlib
import subprocess
import sys
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path

from support.loopback import LoopbackServer, QuietHandler
from support.paths import ROOT

_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ClickHouse:
    """After stop(), start() brings it back with the same data and port."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.data = folder / "data"
        self._log = folder / "clickhouse.log"
        self.port = 0
        self.start()

    def __enter__(self) -> "ClickHouse":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        with open(self._log, "ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "support.clickhouse_http", self.data, str(self.port)],
                cwd=ROOT / "tests/integration",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        assert self.process.stdout
        with self.process.stdout as output:
            port = output.readline()
        if not port:
            self.stop()
            raise AssertionError(f"ClickHouse did not start\n{self._log.read_text()}")
        self.port = int(port)

    def stop(self) -> None:
        """Ends it as a crash would."""
        self.process.kill()
        self.process.wait()

    def store(self, database: str | None = None) -> str:
        """A value for --store. Without a name, the database is a new one."""
        return f"clickhouse://127.0.0.1:{self.port}/{database or f'test_{uuid.uuid4().hex}'}"

    def forward(self, path: str, body: bytes) -> tuple[int, bytes]:
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("POST", path, body)
            reply = connection.getresponse()
            return reply.status, reply.read()

    @contextlib.contextmanager
    def relayed_store(self, look: Callable[[QuietHandler, bytes], None]) -> Iterator[str]:
        """As store(), behind a relay that first shows each request and its body to `look`."""
        forward = self.forward

        class Relay(QuietHandler):
            def do_POST(self) -> None:
                body = self.read_body()
                look(self, body)
                self.reply(*forward(self.path, body))

        with LoopbackServer(Relay) as relay:
            yield self.store().replace(str(self.port), str(relay.server_port), 1)

    def query(self, sql: str, database: str = "default") -> str:
        url = f"http://127.0.0.1:{self.port}/?database={database}"
        try:
            with _HTTP.open(url, sql.encode(), timeout=120) as reply:
                return str(reply.read().decode())
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from None
