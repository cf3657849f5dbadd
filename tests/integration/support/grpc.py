"""Runs the server and the client in java-test-harness/src/main/grpc, on loopback."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from support import artifacts, harness, spring
from support.jvm import Java

PACKAGE = "jvmpulse.harness.grpc"
GET = "shop.Orders/Get"


class Call(NamedTuple):
    method: str
    status: str
    answer: str
    trace_id: str
    nanos: str

    @property
    def endpoint(self) -> str:
        return "gRPC /*" if spring.SECRET in self.method else self.method


def serve_and_call(
    java: Java, options: str, gets: int, server_flags: Sequence[str] = ()
) -> tuple[list[Call], dict[str, Any]]:
    """The calls as the client saw them, and the server's measurements. Both JVMs have ended."""
    jars = artifacts.framework("grpc")
    classes = harness.compile_java("grpc", harness.SOURCES / "grpc", 8, *jars)
    path = ["-cp", os.pathsep.join(map(str, [classes, *jars]))]
    server = java.start(f"{PACKAGE}.OrderServer", options=options, jvm_flags=[*path, *server_flags])
    server.wait_for_output("\nready\n", timeout=300)
    (port,) = re.findall(r"^port=(\d+)$", server.stdout, re.M)
    client = java.run(
        f"{PACKAGE}.OrderClient", port, gets, 10, options=None, jvm_flags=[*path, *spring.QUICK]
    )
    return [Call(*line.split()) for line in client.stdout.splitlines()], server.wait().measured
