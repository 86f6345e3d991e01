"""Lets a request wait for its body without a thread, as Granian does only under gevent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from django.http import HttpResponse


@dataclass(eq=False)
class Exchange:
    """A request whose headers have come. It ends with either `serve` or `refuse`."""

    environ: dict[str, Any]
    _protocol: Any
    _serve: Callable[[Any, dict[str, Any]], None]
    _cancel_read: Callable[[], None] | None = None

    def read(self, size: int, then: Callable[[bytes], None]) -> None:
        """Calls `then` on a web thread, now or later. It gets fewer bytes only at the end."""
        if cancel := self.environ["wsgi.input"]._read_cb(size, then):
            self._cancel_read = cancel

    def serve(self, body: IO[bytes]) -> None:
        self._serve(self._protocol, self.environ | {"wsgi.input": body})

    def refuse(self, response: HttpResponse) -> None:
        if self._cancel_read:
            self._cancel_read()
        headers = [*response.items(), ("Connection", "close")]
        self._protocol.response_bytes(response.status_code, headers, response.content)
        self._protocol._close()


def hand_over_requests_with_a_body(receive: Callable[[Exchange], None]) -> None:
    """Call it in a web process, before it serves."""
    from granian.wsgi.impl import ThreadingWSGIApp

    usual: Any = ThreadingWSGIApp.on_request

    def on_request(self: Any, protocol: Any, environ: dict[str, Any]) -> None:
        if "CONTENT_LENGTH" in environ or "HTTP_TRANSFER_ENCODING" in environ:
            receive(Exchange(environ, protocol, usual.__get__(self)))
        else:
            usual(self, protocol, environ)

    ThreadingWSGIApp.on_request = on_request  # type: ignore[method-assign]
