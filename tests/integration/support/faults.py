"""A loopback proxy that mistreats the requests and replies between agents and a collector."""

import collections
import contextlib
import random
import socket
import threading
import time
from pathlib import Path

from support.collector import Collector
from support.loopback import LoopbackServer, QuietHandler

FAULTS = (
    *("drop request", "delay request", "cut request", "repeat request"),
    *("drop reply", "delay reply", "cut reply", "repeat reply"),
    *("kill during request", "kill after reply"),
)
# Faults are dealt from a shuffled deck, so each comes up whatever the seed.
_DECK = [*FAULTS, *FAULTS[-2:] * 2, *["pass"] * 8]
_LONGEST_DELAY = 0.2
_LONGEST_WRITE = 0.004


class FaultyProxy:
    """Owns the collector behind it, which it kills and restarts on the same data."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.collector = Collector(folder)
        self.happened: collections.Counter[str] = collections.Counter()
        self.mode = "faulty"  # Or "healthy", or "down".
        self.errors: list[Exception] = []
        self._folder = folder
        self._random = random.Random(seed)
        self._deck: list[str] = []
        self._late: list[bytes] = []
        # Held for each exchange with the collector, so none meets a port that it has given up.
        self._lock = threading.RLock()
        proxy = self

        class Handler(QuietHandler):
            def do_POST(self) -> None:
                body = self.read_body()
                del self.headers["Expect"]
                head = [self.requestline, *(f"{k}: {v}" for k, v in self.headers.items())]
                request = "\r\n".join([*head, "Connection: close", "", ""]).encode() + body
                self.close_connection = True
                self.wfile.write(proxy._answer(request))

        self._server = LoopbackServer(Handler)
        self.url = self._server.url

    def __enter__(self) -> "FaultyProxy":
        return self

    def __exit__(self, *exception: object) -> None:
        self.switch("down")
        self._server.server_close()
        self.collector.stop()
        if self.errors:
            raise self.errors[0]

    @property
    def kills(self) -> int:
        return self.happened["kill during request"] + self.happened["kill after reply"]

    def switch(self, mode: str) -> None:
        """Returns once the collector is up, and has had the requests that were held back."""
        with self._lock:
            self.mode = mode
            self._send_late()

    def _answer(self, request: bytes) -> bytes:
        with self._lock:
            if self.mode == "down":
                self.happened["refused"] += 1
                return b""
            fault = self._deal() if self.mode == "faulty" else "pass"
            share = self._random.random()
            try:
                reply = self._commit(fault, request, share)
            except Exception as error:
                self.errors.append(error)
                raise
            self.happened[fault] += 1
        if fault == "delay reply":
            time.sleep(share * _LONGEST_DELAY)
        return reply

    def _deal(self) -> str:
        if not self._deck:
            self._deck = self._random.sample(_DECK, len(_DECK))
            self._send_late()
        return self._deck.pop()

    def _commit(self, fault: str, request: bytes, share: float) -> bytes:
        """Returns what the agent gets to see. `share` places the fault in bytes or in time."""
        if fault == "drop request":
            return b""
        if fault == "delay request":
            # The agent gives up on it, and it arrives after its own retry and later batches.
            self._late.append(request)
            return b""
        if fault == "cut request":
            self._send(request[: int(share * len(request))]).close()
            return b""
        if fault == "kill during request":
            with self._send(request) as connection:
                time.sleep(share * _LONGEST_WRITE)
                self._restart()
                return _read_all(connection)
        if fault == "repeat request":
            with self._send(request) as twin:
                self._exchange(request)
                return _read_all(twin)

        reply = self._exchange(request)
        if fault == "kill after reply":
            self._restart()
        spoiled = {
            "drop reply": b"",
            "cut reply": reply[: int(share * len(reply))],
            "repeat reply": reply * 2,
        }
        return spoiled.get(fault, reply)

    def _send(self, request: bytes) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.collector.port), timeout=60)
        connection.sendall(request)
        return connection

    def _exchange(self, request: bytes) -> bytes:
        with self._send(request) as connection:
            reply = _read_all(connection)
        if not reply.startswith(b"HTTP/1.1 200"):
            raise AssertionError(f"the collector answered a whole request with {reply!r}")
        return reply

    def _send_late(self) -> None:
        while self._late:
            self._exchange(self._late.pop())

    def _restart(self) -> None:
        if self.collector.process.poll() is not None:
            raise AssertionError(f"the collector ended by itself\n{self.collector.stderr}")
        self.collector.kill()
        self.collector = Collector(self._folder)


def _read_all(connection: socket.socket) -> bytes:
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while part := connection.recv(65536):
            received += part
    return received
