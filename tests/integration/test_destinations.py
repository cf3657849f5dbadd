"""With every destination in use, one that hangs or is dead holds up no other."""

import contextlib
import gzip
import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.loopback import LoopbackServer, QuietHandler
from support.waiting import wait_until

pytestmark = pytest.mark.one_jdk

# Each window has one profile, which is one request to the last two.
PATHS = {
    "collector": "/v1/records",
    "otlp": "/v1development/profiles",
    "pyroscope": "/push.v1.PusherService/Push",
}
DESTINATIONS = ["file", *PATHS]
OPTIONS = "cpu=off,alloc=off,lock=off,native=off,wall=10ms,interval=50ms,flush_timeout=120s"
WINDOWS = 8


class Handler(QuietHandler):
    def do_POST(self):
        body = self.read_body()
        self.server.reached.set()
        self.server.answers.wait()
        self.server.bodies[self.path, body] = None
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


class Server(LoopbackServer):
    """Keeps each distinct body, and holds every request while `answers` is clear."""

    def __init__(self):
        self.bodies = {}
        self.reached = threading.Event()
        self.answers = threading.Event()
        self.answers.set()
        super().__init__(Handler)

    def server_close(self):
        self.answers.set()
        super().server_close()


class Destinations:
    def __init__(self, folder, servers):
        self.file = folder / "out"
        self.servers = servers

    def start(self, java, **addresses):
        urls = {name: server.url for name, server in self.servers.items()}
        given = ",".join(f"{k}={v}" for k, v in {"file": self.file, **urls, **addresses}.items())
        return java.start("Exits", "return", options=f"{OPTIONS},{given}")

    def bodies(self, name):
        return [body for path, body in list(self.servers[name].bodies) if path == PATHS[name]]

    def records(self, name):
        if name == "collector":
            text = gzip.decompress(b"".join(self.bodies(name)))
        else:
            text = self.file.read_bytes() if self.file.exists() else b""
        return [json.loads(line) for line in text.split(b"\n")[:-1]]

    def profiles(self, name):
        if name in ("otlp", "pyroscope"):
            return len(self.bodies(name))
        return sum(record["type"] == "Profile" for record in self.records(name))

    def follow_to_the_end(self, jvm, apart_from):
        """Sees the others get window after window, and the last. Returns the count of profiles."""
        others = [name for name in DESTINATIONS if name != apart_from]
        enough = max(map(self.profiles, others)) + WINDOWS
        wait_until(lambda: min(map(self.profiles, others)) >= enough, "more windows")
        jvm.send_line()
        wait_until(lambda: self.records(others[0])[-1].get("final"), "the last window")
        total = self.profiles(others[0])
        wait_until(lambda: set(map(self.profiles, others)) == {total}, "every profile")
        return total


@pytest.fixture
def destinations(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Destinations(tmp_path, {name: stack.enter_context(Server()) for name in PATHS})


@pytest.mark.parametrize("name", PATHS)
def test_a_server_that_hangs_holds_up_no_other_and_catches_up(java, destinations, name):
    server = destinations.servers[name]
    server.answers.clear()
    jvm = destinations.start(java)
    wait_until(server.reached.is_set, "the request that hangs")
    total = destinations.follow_to_the_end(jvm, apart_from=name)
    assert destinations.profiles(name) == 0
    server.answers.set()
    jvm.wait()
    assert destinations.profiles(name) == total


def test_a_file_that_hangs_holds_up_no_other(java, destinations, tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    # While this end is open, the pipe keeps what fills it, and its reader meets no end.
    with ThreadPoolExecutor() as pool, open(path, "r+b", buffering=0) as pipe:
        os.set_blocking(pipe.fileno(), False)
        while pipe.write(b"\n" * 4096):
            pass
        jvm = destinations.start(java, file=path)
        total = destinations.follow_to_the_end(jvm, apart_from="file")
        assert jvm.process.poll() is None
        text = pool.submit(path.read_bytes)
        jvm.wait()
    assert text.result().count(b'"type":"Profile"') == total


@pytest.mark.parametrize("name", PATHS)
def test_a_dead_server_holds_up_no_other(java, destinations, name):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        jvm = destinations.start(java, **{name: url})
        wait_until(lambda: url in jvm.stderr, "the failure to be logged")
        destinations.follow_to_the_end(jvm, apart_from=name)
        assert all(url in line for line in jvm.wait().stderr.splitlines())
