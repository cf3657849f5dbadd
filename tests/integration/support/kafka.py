"""A real Kafka broker on loopback, and the collector's figures about it."""

import json
import re
import resource
import socket
import subprocess
from pathlib import Path
from typing import Any

from support import jdks, wire
from support.access import make_certificate
from support.collector import Collector
from support.paths import CACHE, ROOT
from support.waiting import wait_until

MAX_MESSAGE_BYTES = 200_000
USER, PASSWORD = "profiler", "open-sesame"
_CLUSTER_ID = "anZtcHVsc2UtdGVzdHMtMA"
_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule"


def _jars() -> Path:
    version = re.findall(r"<version>(.*)</version>", (ROOT / "tools/kafka-pom.xml").read_text())[-1]
    folder = CACHE / f"kafka-{version}"
    if not folder.exists():
        raise LookupError("Kafka is not installed; run tools/bootstrap engines")
    return folder


def reserve_port() -> socket.socket:
    """Refuses connections, and keeps the port for a server that also sets SO_REUSEADDR."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def address_of(holder: socket.socket) -> str:
    return f"127.0.0.1:{holder.getsockname()[1]}"


def figure(collector: Collector, name: str) -> int:
    lines = [line.split() for line in collector.get("/metrics").splitlines()]
    (value,) = (line[1] for line in lines if line[0] == f"jvmpulse_kafka_{name}")
    return int(value)


def dropped(collector: Collector, reason: str) -> int:
    return figure(collector, f'dropped_records_total{{reason="{reason}"}}')


def wait_until_published(collector: Collector) -> None:
    wait_until(lambda: figure(collector, "outbox_records") == 0, "an empty outbox", 120)


class Broker:
    """One node in KRaft mode. `address` is plain, and `secure_address` takes SASL over TLS."""

    def __init__(self, folder: Path) -> None:
        self._ports = [reserve_port() for _ in range(3)]
        self.address, self.secure_address, controller = map(address_of, self._ports)
        self.authority, _ = make_certificate(folder / "authority.crt")
        pair = make_certificate(folder / "broker.crt", "IP:127.0.0.1", self.authority)
        (folder / "broker.pem").write_text("".join(path.read_text() for path in pair))
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,"
            "CONTROLLER:PLAINTEXT",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{_LOGIN} required "
            f'user_{USER}="{PASSWORD}";',
            "log.dirs": folder / "log",
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "message.max.bytes": MAX_MESSAGE_BYTES,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
        }
        self._settings = folder / "broker.properties"
        self._settings.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self._log = folder / "broker.log"
        self._java: list[str | Path] = [jdks.preferred(17).java, "-cp", _jars() / "*", "-Xmx512m"]
        self._java += ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        tool: list[str | Path] = ["kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID]
        subprocess.run([*self._java, *tool, "-c", self._settings], check=True, timeout=120)
        self.start()

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        for holder in self._ports:
            holder.close()

    def start(self) -> None:
        with open(self._log, "ab") as log:
            command = [*self._java, "kafka.Kafka", self._settings]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_until(self._answers, "the broker to start", 180)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _kcat(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["kcat", "-F", "/dev/null", "-b", self.address, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise AssertionError(f"the broker ended\n{self._log.read_text()}")
        return "broker 1 at" in self._kcat("-L", "-m", "1").stdout

    def topics(self, prefix: str) -> set[str]:
        listed = json.loads(self._kcat("-L", "-J", "-m", "60").stdout)["topics"]
        return {entry["topic"] for entry in listed if entry["topic"].startswith(prefix)}

    def create(self, topic: str) -> None:
        self._kcat("-L", "-t", topic, "-m", "60", "-X", "allow.auto.create.topics=true")

    def read(self, topic: str) -> list[dict[str, Any]]:
        done = self._kcat("-C", "-t", topic, "-e", "-q", "-m", "60", "-X", "fetch.wait.max.ms=10")
        if done.returncode != 0:
            raise AssertionError(f"cannot read {topic}\n{done.stderr}")
        return [json.loads(line) for line in done.stdout.split("\n") if line]


def limit_files(collector: Collector, size: int) -> None:
    resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def fill_outbox(collector: Collector, record: dict[str, Any]) -> int:
    """Lets no file pass 1 MiB, and posts until the outbox stays full. Returns how many it took."""
    limit_files(collector, 1 << 20)
    statuses = [wire.post(collector, wire.lines([record])).status for _ in range(30)]
    assert statuses[-3:] == [503] * 3
    return statuses.count(200)
