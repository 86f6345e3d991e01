"""No web thread waits for a slow client: bodies are received whole, and handed over whole."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from io import BytesIO
from tempfile import TemporaryFile
from threading import Thread
from time import monotonic, sleep
from typing import IO, Any
from wsgiref.types import WSGIApplication

from django.core.handlers.wsgi import WSGIHandler
from django.http import FileResponse

from orders.api.problems import Problem
from recalc.compat.granian import Exchange, hand_over_requests_with_a_body

PIECE_BYTES = 256 * 1024
PIECE_SECONDS = 10
# Above the API's own limit, and the admin's for a file.
MAX_BYTES = 32 * 1024 * 1024

# Whichever thread takes a request out of here answers it.
_deadlines: dict[Exchange, float] = {}


def receive_bodies_first() -> None:
    hand_over_requests_with_a_body(lambda exchange: _read_piece(exchange, BytesIO()))
    Thread(target=_refuse_late_bodies, name="body-deadlines", daemon=True).start()


def sending_whole(application: WSGIHandler) -> WSGIApplication:
    """Granian sends a list by itself, but keeps a thread on any other body until it is read."""

    def serve(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        response: Any = application(environ, start_response)
        # A download has no bound. The only files are the static ones.
        if response.streaming and not isinstance(response, FileResponse):
            return response  # type: ignore[no-any-return]
        with closing(response):
            return list(response)

    return serve


def _read_piece(exchange: Exchange, body: IO[bytes]) -> None:
    _deadlines[exchange] = monotonic() + PIECE_SECONDS
    exchange.read(PIECE_BYTES, partial(_add_piece, exchange, body))


def _add_piece(exchange: Exchange, body: IO[bytes], piece: bytes) -> None:
    if _deadlines.pop(exchange, None) is None:
        return
    more = len(piece) == PIECE_BYTES
    if more and not body.tell():
        body = TemporaryFile()  # noqa: SIM115 - it is closed below, or with the request
    body.write(piece)
    if more and body.tell() <= MAX_BYTES:
        _read_piece(exchange, body)
        return
    with body:
        if body.tell() > MAX_BYTES:
            exchange.refuse(Problem(413, "The body is larger than the limit.").response())
        elif body.tell() < int(exchange.environ.get("CONTENT_LENGTH", 0)):
            exchange.refuse(Problem(400, "The body was cut short.").response())
        else:
            body.seek(0)
            exchange.serve(body)


def _refuse_late_bodies() -> None:
    while True:
        sleep(1)
        for exchange, deadline in _deadlines.copy().items():
            if monotonic() > deadline and _deadlines.pop(exchange, None) is not None:
                exchange.refuse(Problem(408, "The body came too slowly.").response())
