"""Runs java-test-harness/src/main/spring on real Spring Boot, and sends it requests on loopback."""

import functools
import http.client
import os
import re
import secrets
import time
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from support import artifacts, harness
from support.jdks import Jdk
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
    if stack == BOOT2:
        sources = harness.edited_copy("spring2-sources", sources, "s/jakarta[.]/javax./g")
    jars = artifacts.framework(*(BOOT2 if stack == BOOT2 else BOOT3).frameworks)
    return harness.compile_java(stack.frameworks[0], sources, 8, harness.classes(), *jars)


def classpath(stack: Stack) -> str:
    return os.pathsep.join(map(str, [classes(stack), *artifacts.framework(*stack.frameworks)]))


def hazard_flags(jdk: Jdk, *more_classes: Path) -> list[str]:
    """What a JVM needs to run the hazard SpringService. The JDKs share the stacks out."""
    stack = BOOT2 if jdk.version < 17 else BOOT3_JETTY if jdk.version == 21 else BOOT3
    settings = [setting.removeprefix("--") for setting in SETTINGS]
    settings += [f"jaxrs={stack.jax_rs}", "java.io.tmpdir=."]
    settings.append(f"spring.threads.virtual.enabled={jdk.version > 21}")
    # A client that tried again by itself would spoil the count of requests.
    settings.append("http.keepAlive=false")
    path = os.pathsep.join([harness.classpath(jdk), classpath(stack), *map(str, more_classes)])
    return ["-cp", path, *(f"-D{setting}" for setting in settings)]


def fat_jar(stack: Stack, jar: Path) -> Path:
    """Packs Spring Boot 3's service as its build plugins do, with its libraries nested in it."""
    manifest = "Main-Class: org.springframework.boot.loader.launch.JarLauncher\n"
    (launcher,) = artifacts.framework("loader3")
    with zipfile.ZipFile(jar, "w") as out, zipfile.ZipFile(launcher) as loader:
        out.writestr("META-INF/MANIFEST.MF", f"{manifest}Start-Class: {MAIN}\n")
        for name in loader.namelist():
            if name.startswith(("org/", "META-INF/services/")):
                out.writestr(name, loader.read(name))
        for path in [classes(stack), *classes(stack).rglob("*")]:
            out.write(path, "BOOT-INF/classes" / path.relative_to(classes(stack)))
        for name, path in {p.name: p for p in artifacts.framework(*stack.frameworks)}.items():
            out.write(path, f"BOOT-INF/lib/{name}")
    return jar


def opentelemetry_flags() -> list[str]:
    """OpenTelemetry's Java agent, which then sends nothing anywhere."""
    (agent,) = artifacts.framework("opentelemetry")
    exporters = [f"-Dotel.{signal}.exporter=none" for signal in ("traces", "metrics", "logs")]
    return [f"-javaagent:{agent}", *exporters, "-Dotel.javaagent.logging=none"]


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
        jar: Path | None = None,
    ) -> "Shop":
        flags = ["-cp", classpath(stack), "-Djava.io.tmpdir=.", *jvm_flags]
        arguments = [*SETTINGS, f"--jaxrs={stack.jax_rs}", *settings]
        if jar:
            flags.append("-jar")
        return cls(java.start(str(jar or MAIN), *arguments, options=options, jvm_flags=flags))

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
