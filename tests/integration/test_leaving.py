"""A query ends when its client leaves, and not when the client has only finished sending."""

import json
import os
import re
import select
import socket
import threading
from contextlib import ExitStack, closing

import pytest

from support.collector import Collector
from support.records import encode_stacks, record
from support.waiting import wait_until
from support.wire import connect, lines, send

SLOTS = 8
BROWSER = {"Sec-Fetch-Site": "same-origin"}


def wordy_profile():
    """Small, but its collapsed stacks take 100 MB, which no socket's buffer holds."""
    frames = [f"{depth}{'x' * 5000}" for depth in range(200)]
    stacks = encode_stacks((frames[: depth + 1], 1, {}) for depth in range(200))
    return record("p", 1, "Profile", kind="cpu", unit="nanoseconds", period=1, **stacks)


def ask(stack, collector, path, tls=None, headers=None):
    client = stack.enter_context(closing(connect(collector, tls)))
    client.request("GET", path, headers=headers or {})
    return client


def half_close(client):
    """On the descriptor, since a TLS socket's own shutdown() would also end its decryption."""
    with socket.socket(fileno=os.dup(client.sock.fileno())) as plain:
        plain.shutdown(socket.SHUT_WR)


def left(collector, tls=None):
    metrics = send(collector, "GET", "/metrics", tls=tls).body.decode()
    return sum(map(int, re.findall(r'"499"\} (\d+)', metrics)))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_query_that_waits_for_its_turn_ends_with_its_client(scheme, secrets, tmp_path):
    tls, flags = (secrets.trust, secrets.tls_flags) if scheme == "https" else (None, [])
    with Collector(tmp_path, *flags) as collector, ExitStack() as stack:
        assert (
            send(collector, "POST", "/v1/records", lines([wordy_profile()]), tls=tls).status < 300
        )
        with ExitStack() as readers:
            for _ in range(SLOTS):
                reader = ask(readers, collector, "/v1/profile?format=collapsed", tls)
                assert readers.enter_context(reader.getresponse()).status == 200
            script = ask(stack, collector, "/v1/processes", tls)
            half_close(script)
            ask(stack, collector, "/v1/processes", tls).close()
            wait_until(lambda: left(collector, tls) == 1, "the closed query to end")
            # This is all that a tunnel passes on when a browser leaves.
            half_close(ask(stack, collector, "/v1/processes", tls, BROWSER))
            wait_until(lambda: left(collector, tls) == 2, "the browser's query to end")
        with script.getresponse() as reply:
            assert [each["processUuid"] for each in json.load(reply)] == ["p"]


@pytest.mark.all_only
def test_a_query_that_waits_for_clickhouse_ends_with_its_client(clickhouse, tmp_path):
    asked, hung_up = threading.Semaphore(0), threading.Event()

    def never_answer_queries(request, body):
        """It knows their statements by their time limit."""
        if "max_execution_time=543" in request.path:
            asked.release()
            request.rfile.read()
            hung_up.set()
            raise ConnectionError

    with clickhouse.relayed_store(never_answer_queries) as store, ExitStack() as stack:
        collector = stack.enter_context(Collector(tmp_path, "--store", store))
        collector.post([wordy_profile()])
        client = ask(stack, collector, "/v1/profile?time-limit=543s")
        # This one sends its FIN with its request, and would see urgent data as a proxy may.
        script = stack.enter_context(closing(connect(collector, None)))
        script.connect()
        script.sock.setsockopt(socket.SOL_SOCKET, socket.SO_OOBINLINE, 1)
        script.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        script.request("GET", "/v1/profile?time-limit=543s")
        half_close(script)
        for _ in range(2):
            wait_until(lambda: asked.acquire(blocking=False), "the statement")
        assert select.select([script.sock], [], [], 1)[0] == []
        client.close()
        wait_until(hung_up.is_set, "the collector to give up the statement")
        wait_until(lambda: left(collector) == 1, "the query to end")
