"""Usage: python3 -m support.clickhouse_http FOLDER [PORT]

Serves chdb, which is ClickHouse's engine as a library, through ClickHouse's HTTP interface on
loopback, and prints its port. Unlike a real server, it has no users and sends each reply whole.
"""

import contextlib
import importlib
import re
import signal
import sys
import tempfile
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.paths import CACHE

_NOT_SETTINGS = {"query", "query_id", "database", "default_format", "wait_end_of_query"}
_INSERT = re.compile(r"(.*?)(\sSETTINGS\s.*)?\sFORMAT\s+(\w+)\s*", re.S)


def _quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _reading_from(path: str, sql: str) -> str:
    """The INSERT, with its rows in a file instead of the request."""
    match = _INSERT.fullmatch(sql)
    if not match:
        raise RuntimeError("Code: 62. DB::Exception: a body needs a FORMAT")
    head, settings, form = match[1], match[2] or "", match[3]
    source = f"file({_quote(path)}, {form}, "
    selecting, found = re.subn(r"\binput\(", lambda _: source, head + settings)
    return selecting if found else f"{head} FROM INFILE {_quote(path)}{settings} FORMAT {form}"


class _Handler(BaseHTTPRequestHandler):
    """Each connection has a session of its own, so statements run side by side."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def handle(self) -> None:
        self.session = self.server.connect()
        self.database = "default"
        self.settings: dict[str, str] = {}
        with contextlib.closing(self.session), contextlib.suppress(ConnectionError):
            # The base class takes 64 KiB of a request line, and ClickHouse 1 MiB.
            self.close_connection = False
            while not self.close_connection and (line := self.rfile.readline(1 << 20)):
                self.raw_requestline = line
                if self.parse_request():
                    self.answer()

    def configure(self, fields: dict[str, str]) -> None:
        database = fields.get("database", "default")
        if database != self.database:
            self.session.query(f"USE `{database}`")
            self.database = database
        wanted = {
            name: _quote(value)
            for name, value in fields.items()
            if name not in _NOT_SETTINGS and not name.startswith("param_")
        }
        if wanted != self.settings:
            changes = dict.fromkeys(self.settings, "DEFAULT") | wanted
            self.session.query("SET " + ", ".join(map("=".join, changes.items())))
            self.settings = wanted

    def execute(self, fields: dict[str, str], body: bytes) -> bytes:
        if any(len(value.encode()) > 128 << 10 for value in fields.values()):
            raise RuntimeError("Code: 1000. HTML Form Exception: Field value too long")
        self.configure(fields)
        parameters = {name[6:]: text for name, text in fields.items() if name.startswith("param_")}
        form = fields.get("default_format", "TabSeparated")
        if "query" not in fields or not body:
            sql = fields.get("query") or body.decode()
            return bytes(self.session.query(sql, form, parameters).bytes())
        with tempfile.NamedTemporaryFile() as rows:
            rows.write(body)
            rows.flush()
            self.session.query(_reading_from(rows.name, fields["query"]), form, parameters)
        return b""

    def answer(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:
            raise ConnectionError
        fields = dict(urllib.parse.parse_qsl(self.path.partition("?")[2], keep_blank_values=True))
        try:
            status, reply = 200, self.execute(fields, body)
        except (RuntimeError, UnicodeError) as error:
            status, reply = 500, f"{error}\n".encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder: str, port: int) -> None:
        sys.path.insert(0, str(CACHE / "chdb"))
        self._chdb = importlib.import_module("chdb")
        self._folder = folder
        self._first_session = self.connect()  # The engine ends with its last session.
        super().__init__(("127.0.0.1", port), _Handler)

    def connect(self) -> Any:
        return self._chdb.connect(self._folder)


def main(folder: str, port: str = "0") -> None:
    server = _Server(folder, int(port))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
