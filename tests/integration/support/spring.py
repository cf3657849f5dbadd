"""Runs java-test-harness/src/main/spring on real Spring Boot, and sends it requests on loopback."""

import functools
import http.client
import os
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from support import artifacts, harness
from support.jvm import Java, Jvm

MAIN = "jvmpulse.harness.spring.Shop"
SETTINGS = (
    "--server.address=127.0.0.1",
    "--server.port=0",
    "--logging.level.root=off",
    "--spring.main.banner-mode=off",
    "--spring.datasource.hikari.maximum-pool-size=3",
)
# The tests have little CPU to spare for the optimising compiler.
QUICK = ("-XX:TieredStopAtLevel=1", "-Xmx256m")
# In every path variable and query string that `send` makes.
SECRET = "hunter2"

_JERSEY = "org.glassfish.jersey.servlet.ServletContainer"
_RESTEASY = "org.jboss.resteasy.plugins.server.servlet.HttpServlet30Dispatcher"


@dataclass(frozen=True)
class Stack:
    """Lines of tools/frameworks.txt, and the servlet that serves JAX-RS under /api."""

    frameworks: tuple[str, ...]
    jax_rs: str


BOOT2 = Stack(("spring2", "tomcat9", "jersey2"), _JERSEY)  # JDK 8 and later; the others need 17.
BOOT3 = Stack(("spring3", "tomcat10", "jersey3"), _JERSEY)
BOOT3_JETTY = Stack(("spring3", "jetty12", "resteasy6"), _RESTEASY)


@functools.cache
def classes(stack: Stack) -> Path:
    sources = harness.SOURCES / "spring"
    if stack != BOOT2:
        return harness.compile_java("spring3", sources, 8, *artifacts.framework(*BOOT3.frameworks))
    sources = harness.edited_copy("spring2-sources", sources, "s/jakarta[.]/javax./g")
    return harness.compile_java("spring2", sources, 8, *artifacts.framework(*stack.frameworks))


def classpath(stack: Stack) -> str:
    return os.pathsep.join(map(str, [classes(stack), *artifacts.framework(*stack.frameworks)]))


@dataclass(frozen=True)
class Reply:
    route: str
    status: int
    body: str
    trace_id: str
    nanos: int  # As the client saw it.


class Shop:
    """The service, once it is ready. `jvm.wait().measured` ends it and has its measurements."""

    def __init__(self, jvm: Jvm) -> None:
        self.jvm = jvm
        jvm.wait_for_output("\nready\n", timeout=300)
        self.port = int(re.findall(r"^port=(\d+)$", jvm.stdout, re.M)[0])
        self.replies: list[Reply] = []

    @classmethod
    def start(
        cls,
        java: Java,
        stack: Stack,
        *settings: str,
        options: str | None = "",
        jvm_flags: Sequence[str] = QUICK,
    ) -> "Shop":
        flags = ["-cp", classpath(stack), "-Djava.io.tmpdir=.", *jvm_flags]
        arguments = [*SETTINGS, f"--jaxrs={stack.jax_rs}", *settings]
        return cls(java.start(MAIN, *arguments, options=options, jvm_flags=flags))

    def send(self, route: str, times: int = 1) -> list[Reply]:
        """Sends requests for a route such as "GET /order/{id}", one after the other."""
        method, template = route.split()
        replies = []
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            for number in range(times):
                path = re.sub(r"\{\w+\}", f"{SECRET}-{number}", template)
                trace_id = secrets.token_hex(16)
                headers = {"traceparent": f"00-{trace_id}-{secrets.token_hex(8)}-01"}
                start = time.monotonic_ns()
                connection.request(method, f"{path}?token={SECRET}", headers=headers)
                reply = connection.getresponse()
                body = reply.read().decode()
                nanos = time.monotonic_ns() - start
                replies.append(Reply(route, reply.status, body, trace_id, nanos))
        finally:
            connection.close()
        self.replies += replies
        return replies

    def load(self, plan: Mapping[str, tuple[int, int]]) -> list[Reply]:
        """Runs all at once. For each route, `plan` has the clients and the requests of each."""
        clients = [(route, times) for route, (count, times) in plan.items() for _ in range(count)]
        with ThreadPoolExecutor(len(clients)) as threads:
            sent = [threads.submit(self.send, *client) for client in clients]
        return [reply for client in sent for reply in client.result()]
