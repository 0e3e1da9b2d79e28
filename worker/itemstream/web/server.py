"""HTTP: addresses in, and the API's answers or the page's files out."""

import contextlib
import functools
import ipaddress
import logging
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec

from itemstream.errors import RunError
from itemstream.listening import Handler, listening
from itemstream.view.queries import checked
from itemstream.view.reader import Reader, UnknownPartitionError
from itemstream.view.rules import TooManyRulesError
from itemstream.web.openapi import openapi
from itemstream.web.routes import ROUTES, Api, Problem, Route
from itemstream.web.sparklines import Sparklines

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_REST_FACTOR = 20  # with very many partitions, sparklines get their points less often
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_log = logging.getLogger(__name__)


class _Handler(Handler):
    def __init__(self, api: Api, is_local: bool, *connection: Any) -> None:
        self._api, self._is_local = api, is_local
        super().__init__(*connection)

    def do_GET(self) -> None:
        try:
            self._respond()
        except TooManyRulesError as error:
            self._send_json(HTTPStatus.UNPROCESSABLE_ENTITY, Problem(str(error), error.min_count))
        except UnknownPartitionError as error:
            self._send_json(HTTPStatus.NOT_FOUND, Problem(str(error)))
        except ValueError as error:
            self._send_json(HTTPStatus.BAD_REQUEST, Problem(str(error)))
        except RunError as error:
            self._send_json(HTTPStatus.SERVICE_UNAVAILABLE, Problem(str(error)))
        except OSError:
            raise
        except Exception:
            _log.exception("a request failed")
            self._send_json(HTTPStatus.INTERNAL_SERVER_ERROR, Problem("see the server's log"))

    def _respond(self) -> None:
        url = urlsplit(self.path.encode("latin-1").decode())
        host = urlsplit(f"//{self.headers.get('Host', 'localhost')}").hostname or ""
        # Or any web site could read the answers, by pointing a name of its own at this machine.
        if self._is_local and not _is_loopback(host):
            self._send_json(HTTPStatus.FORBIDDEN, Problem("bad Host: ask for localhost"))
        elif route := ROUTES.get(url.path):
            query = msgspec.structs.asdict(checked(route.query, _parameters(url.query, route)))
            self._send_json(HTTPStatus.OK, route.method(self._api, **query))
        elif url.path == "/healthz":
            self._send_json(HTTPStatus.OK, "ok")
        elif url.path == "/openapi.json":
            self._send_json(HTTPStatus.OK, openapi())
        elif url.path in _FILES:
            name, kind = _FILES[url.path]
            content = (files("itemstream.web") / "page" / name).read_bytes()
            self._send(HTTPStatus.OK, f"{kind}; charset=utf-8", content)
        else:
            self._send_json(HTTPStatus.NOT_FOUND, Problem("no such route; see /openapi.json"))

    def _send_json(self, status: HTTPStatus, answer: object) -> None:
        self._send(status, "application/json", msgspec.json.encode(answer))

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        self.send(status, _HEADERS | {"Content-Type": kind}, content)


def _parameters(query: str, route: Route) -> dict[str, Any]:
    """One without a value counts as left out."""
    given: dict[str, Any] = parse_qs(query, errors="surrogateescape")
    for name, values in given.items():
        if any("\udc80" <= character <= "\udcff" for character in name + "".join(values)):
            raise ValueError(f"bad {name!a}: it is not UTF-8")
        if name != "item" and len(values) > 1 and name in route.query.__struct_fields__:
            raise ValueError(f"bad {name}: it is given {len(values)} times")
    return {name: values if name == "item" else values[0] for name, values in given.items()}


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


@contextlib.contextmanager
def serving(reader: Reader, host: str, port: int, *, only_localhost: bool = False) -> Iterator[str]:
    """Answer requests for as long as the block lasts, and give the page's address."""
    sparklines, stopping = Sparklines(reader), threading.Event()
    handler = functools.partial(
        _Handler, Api(reader, sparklines), only_localhost or _is_loopback(host)
    )

    def sample() -> None:
        with contextlib.suppress(RunError):  # requests report it
            rest = 1.0
            while not stopping.wait(rest):
                started = time.thread_time()
                sparklines.sample()
                rest = max(1, _REST_FACTOR * (time.thread_time() - started))

    with listening(host, port, handler, "--port") as url:
        threading.Thread(target=sample, daemon=True).start()
        try:
            yield f"{url}/"
        finally:
            stopping.set()
