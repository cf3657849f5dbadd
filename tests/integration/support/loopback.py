"""What the servers that tests set up have in common."""

import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler
from typing import Any


class QuietHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def read_body(self) -> bytes:
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            raise ConnectionError("the client hung up within its request")
        return body

    def reply(self, status: int, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *message: Any, **details: Any) -> None:
        pass


class LoopbackServer(ThreadingHTTPServer):
    """Serves on a free port from now until it is closed, so set up what `handler` needs first."""

    def __init__(
        self, handler: type[BaseRequestHandler], tls: tuple[Path, Path] | None = None
    ) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self._serving = threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True)
        self._serving.start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients that give up or are killed are part of the tests. Other errors are printed."""
        if not isinstance(sys.exc_info()[1], ConnectionError | ssl.SSLEOFError):
            super().handle_error(request, client_address)

    def server_close(self) -> None:
        if hasattr(self, "_serving"):  # A failure to bind also leads here.
            self.shutdown()
        super().server_close()
