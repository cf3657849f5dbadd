"""A loopback stand-in for a collector, whose replies a test decides."""

import gzip
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from support.loopback import LoopbackServer, QuietHandler

NEVER = 0


@dataclass(frozen=True)
class Post:
    path: str
    client_port: int
    status: int
    records: list[dict[str, Any]]
    arrived: float = field(default_factory=time.time)


class _Handler(QuietHandler):
    server: "Receiver"

    def do_POST(self) -> None:
        body = gzip.decompress(self.read_body())
        status = self.server.script.pop(0) if self.server.script else self.server.status
        records = [json.loads(line) for line in body.splitlines()]
        self.server.posts.append(Post(self.path, self.client_address[1], status, records))
        if status == NEVER:
            self.server.closed.wait()
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after())
        reply = self.server.body
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


class Receiver(LoopbackServer):
    """Replies with each status in `script` in turn, and then with `status`."""

    def __init__(self) -> None:
        self.status = 200
        self.body = b""
        self.retry_after: Callable[[], str] | None = None
        self.script: list[int] = []
        self.posts: list[Post] = []
        self.closed = threading.Event()
        super().__init__(_Handler)

    def server_close(self) -> None:
        self.closed.set()
        super().server_close()

    def accepted(self, record_type: str | None = None) -> list[dict[str, Any]]:
        records = [record for post in self.posts if post.status == 200 for record in post.records]
        return [record for record in records if record_type in (None, record["type"])]
