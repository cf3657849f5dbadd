"""Certificates, tokens and a forward proxy, all made for the test and kept on loopback."""

import select
import socket
import socketserver
import ssl
import subprocess
from pathlib import Path

from support.loopback import LoopbackServer

AGENT_TOKEN = "agent-0123456789abcdef"
NEXT_AGENT_TOKEN = "next-agent-0123456789+/="
READ_TOKEN = "reader-0123456789abcdef"
WRONG_TOKEN = "wrong-0123456789abcdef"


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def make_certificate(
    path: Path, name: str | None = None, authority: Path | None = None
) -> tuple[Path, Path]:
    """An authority, or with `name`, such as IP:127.0.0.1, a certificate that one has signed."""
    key = path.with_suffix(".key")
    command: list[str | Path] = ["openssl", "req", "-x509", "-nodes", "-days", "2"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={path.stem}"]
    if authority:
        command += ["-CA", authority, "-CAkey", authority.with_suffix(".key")]
        command += ["-addext", f"subjectAltName={name}", "-addext", "basicConstraints=CA:FALSE"]
    else:
        command += ["-addext", "keyUsage=keyCertSign"]
    subprocess.run([*command, "-keyout", key, "-out", path], check=True, capture_output=True)
    return path, key


class Secrets:
    """The files that a guarded collector and its clients need."""

    def __init__(self, folder: Path) -> None:
        self.authority, _ = make_certificate(folder / "authority.crt")
        self.stranger, _ = make_certificate(folder / "stranger.crt")
        self.cert, self.key = make_certificate(folder / "own.crt", "IP:127.0.0.1", self.authority)
        self.misnamed = make_certificate(folder / "other.crt", "DNS:other.example", self.authority)
        self.agents = folder / "agents"
        self.agents.write_text(
            f"\ufeff# Agents\r\n\r\n  {AGENT_TOKEN} \t# until May\r\n{NEXT_AGENT_TOKEN}", "utf-8"
        )
        self.readers = folder / "readers"
        self.readers.write_text(f"\ufeff{READ_TOKEN}\r\n", "utf-8")
        self.token_flags = [f"--token-file={self.agents}", f"--read-token-file={self.readers}"]
        self.tls_flags = [f"--tls-cert={self.cert}", f"--tls-key={self.key}"]

    @property
    def trust(self) -> ssl.SSLContext:
        """For a client that accepts what `authority` has signed."""
        return ssl.create_default_context(cafile=self.authority)


class _Relay(socketserver.BaseRequestHandler):
    server: "ForwardProxy"

    def handle(self) -> None:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := self.request.recv(1)):
            head += byte
        self.server.heads.append(head.decode())
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            if head.startswith(b"CONNECT "):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                origin = f"http://127.0.0.1:{self.server.target_port}".encode()
                target.sendall(head.replace(origin, b"", 1)[:-2] + b"Connection: close\r\n\r\n")
            peers = {self.request: target, target: self.request}
            while ready := select.select(list(peers), [], [], 60)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                peers[ready[0]].sendall(data)


class ForwardProxy(LoopbackServer):
    """Leads to one loopback port whatever is asked of it, and keeps each request's head."""

    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.heads: list[str] = []
        super().__init__(_Relay)
