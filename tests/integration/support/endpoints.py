"""Sends requests to a workload that serves on loopback, and reads what the agent made of them."""

import http.client
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from support.collector import jvmpulse
from support.jvm import Jvm, read_records
from support.profile import Profile
from support.waiting import wait_until

# In every query string, and in those parts of a path that no route names.
SECRET = "hunter2"
OPTIONS = "file=out,interval=1s,wall=10ms"


class Client:
    def __init__(self, jvm: Jvm) -> None:
        jvm.wait_for_output("\nready\n", timeout=300)
        self.port = int(re.findall(r"^port=(\d+)$", jvm.stdout, re.M)[0])

    def send(self, *requests: str) -> list[tuple[int, str]]:
        """Sends each "GET /path" on one connection. The status is 0 if the server hung up."""
        replies = []
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        for request in requests:
            method, path = request.split()
            try:
                connection.request(method, f"{path}?token={SECRET}")
                reply = connection.getresponse()
                replies.append((reply.status, reply.read().decode()))
            except http.client.RemoteDisconnected:
                replies.append((0, ""))
                connection.close()
        connection.close()
        return replies


def figure(out: Path, field: str = "count") -> Counter[str]:
    """The sum of a field of EndpointLatency for each endpoint, from a file that may be growing."""
    sums: Counter[str] = Counter()
    lines = out.read_bytes().splitlines(keepends=True) if out.exists() else []
    for line in lines:
        if line.endswith(b"\n") and b'"EndpointLatency"' in line:
            record = json.loads(line)
            sums[record["endpoint"]] += record[field]
    return +sums


def await_requests(out: Path, count: int) -> None:
    """A client can have its answer before the server is done with the request."""
    wait_until(lambda: figure(out).total() >= count, f"{count} requests in {out}")


def last_status(out: Path) -> dict[str, Any]:
    return read_records(out, "AgentStatus")[-1]


def wall_by_endpoint(out: Path) -> Profile:
    flags = ["--kind", "wall", "--format", "collapsed", "--by", "endpoint"]
    return Profile.parse(jvmpulse("profile", out, *flags).stdout)
