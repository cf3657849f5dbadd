"""Debian's clickhouse-server on loopback: too old for a store, but a real HTTP server."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

from support.access import Secrets
from support.paths import CACHE
from support.waiting import wait_until

USER = "pulse"
PASSWORD = "s3cret p@ss/word#?"

_HOME = CACHE / "clickhouse-server"
_CONFIG = """<yandex>
<logger><console>1</console><level>warning</level></logger>
<listen_host>127.0.0.1</listen_host>
<http_port>{ports[0]}</http_port><https_port>{ports[1]}</https_port>
<path>{folder}/data/</path><timezone>UTC</timezone><mark_cache_size>1000000</mark_cache_size>
<openSSL><server>
  <certificateFile>{secrets.cert}</certificateFile><privateKeyFile>{secrets.key}</privateKeyFile>
  <verificationMode>none</verificationMode>
</server></openSSL>
<profiles><default/></profiles><quotas><default/></quotas>
<users><{user}>
  <password>{password}</password><networks><ip>127.0.0.1</ip></networks>
  <profile>default</profile><quota>default</quota>
</{user}></users>
</yandex>
"""


def _free_ports() -> list[int]:
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return [one.getsockname()[1], two.getsockname()[1]]


@contextlib.contextmanager
def old_clickhouse(folder: Path, secrets: Secrets) -> Iterator[list[int]]:
    """Yields the ports for HTTP and HTTPS."""
    ports = _free_ports()
    config, log = folder / "config.xml", folder / "server.log"
    config.write_text(
        _CONFIG.format(
            ports=ports, folder=folder, secrets=secrets, user=USER, password=escape(PASSWORD)
        )
    )
    libraries = os.pathsep.join(map(str, _HOME.glob("**/lib/*-linux-gnu")))
    with open(log, "wb") as output:
        process = subprocess.Popen(
            [_HOME / "usr/sbin/clickhouse-server", f"--config-file={config}"],
            cwd=folder,
            env={"LD_LIBRARY_PATH": libraries},
            stdout=output,
            stderr=output,
        )

    def listens() -> bool:
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", ports[1])) == 0

    try:
        wait_until(listens, "clickhouse-server to listen")
        yield ports
    finally:
        process.kill()
        process.wait()
