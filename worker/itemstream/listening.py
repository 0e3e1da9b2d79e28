"""An HTTP server on a thread of its own."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from itemstream.errors import RunError


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def send(self, status: HTTPStatus, headers: Mapping[str, str], content: bytes) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        """Addresses may hold items, which do not belong in a log."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, host: str, port: int, handler: Callable[..., Handler]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), handler)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # without the look-up of this machine's name, which can hang

    def handle_error(self, *_: object) -> None:
        """A client may hang up at any time."""


@contextlib.contextmanager
def listening(host: str, port: int, handler: Callable[..., Handler], setting: str) -> Iterator[str]:
    """Answer requests for as long as the block lasts, and give the address, without a path."""
    name = f"[{host}]" if ":" in host else host
    try:
        server = _Server(host, port, handler)
    except (OSError, UnicodeError) as error:
        raise RunError(f"cannot listen on {name}:{port}: {error}; give another {setting}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.25,), daemon=True).start()
        try:
            yield f"http://{name}:{server.server_address[1]}"
        finally:
            server.shutdown()
