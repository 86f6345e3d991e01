"""A keep-alive HTTP client that is cheap enough to share the server's cores.

    edits = (Request("PATCH", f"/api/orders/{n}", {"customer": "x"}) for n in count(1))
    run = send(stack.url, edits, token=stack.token, seconds=10)              # closed loop
    run = send(stack.url, edits, token=stack.token, seconds=10, rate=200)    # fixed rate
    run.statuses, run.per_second, run.latency_ms(99), run.answers[0].json()

It ends when the requests or the seconds run out, or `stop` is set. It speaks only to loopback.
"""

import asyncio
import math
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import orjson

NO_ANSWER = 0
_HOST = "127.0.0.1"
_RECONNECT_PAUSE_S = 0.05


class Request(NamedTuple):
    method: str
    path: str
    body: Any = None  # sent as JSON
    headers: Mapping[str, str] = {}
    note: Any = None  # the caller's own, to recognise the answer by


class Answer(NamedTuple):
    request: Request
    status: int  # NO_ANSWER if the connection failed or timed out; nothing is sent twice
    body: bytes
    # At a fixed rate, when the request was due, so that a stall counts against all that it delays.
    started: float
    ended: float

    def json(self) -> Any:
        return orjson.loads(self.body)


@dataclass
class Run:
    """Times are `time.time()` values."""

    started: float
    ended: float = 0
    answers: list[Answer] = field(default_factory=list)

    @property
    def statuses(self) -> Counter[int]:
        return Counter(answer.status for answer in self.answers)

    @property
    def accepted(self) -> list[Answer]:
        return [answer for answer in self.answers if 200 <= answer.status < 300]

    @property
    def per_second(self) -> float:
        return len(self.accepted) / (self.ended - self.started)

    def latency_ms(self, percent: float) -> float:
        return percentile([(one.ended - one.started) * 1000 for one in self.answers], percent)


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank."""
    return sorted(values)[max(0, math.ceil(len(values) * percent / 100) - 1)]


def send(
    url: str,
    requests: Iterable[Request],
    *,
    token: str = "",
    connections: int = 16,
    seconds: float = 600,
    rate: float | None = None,
    timeout: float = 60,
    stop: threading.Event | None = None,
) -> Run:
    """Each connection sends the next request once it has its answer and, at a `rate`, it is due."""
    address = urlsplit(url)
    if address.hostname != _HOST or not address.port:
        raise ValueError(f"Load goes only to a port of {_HOST}, not to {url}.")
    port, run = address.port, Run(time.time())
    numbered: Iterator[tuple[int, Request]] = enumerate(requests)

    async def client() -> None:
        connection = _Connection(port, token, timeout)
        for number, request in numbered:
            due = run.started + number / rate if rate else time.time()
            if max(due, time.time()) >= run.started + seconds or (stop and stop.is_set()):
                break
            if rate:
                await asyncio.sleep(due - time.time())
            status, body = await connection.exchange(request)
            run.answers.append(Answer(request, status, body, due, time.time()))
            if status == NO_ANSWER:
                await asyncio.sleep(_RECONNECT_PAUSE_S)
        connection.close()

    async def clients() -> None:
        await asyncio.gather(*(client() for _ in range(connections)))

    asyncio.run(clients())
    run.ended = time.time()
    return run


class _Connection:
    def __init__(self, port: int, token: str, timeout: float) -> None:
        self._port, self._timeout = port, timeout
        self._headers = f"Host: {_HOST}:{port}\r\nContent-Type: application/json\r\n"
        if token:
            self._headers += f"Authorization: Bearer {token}\r\n"
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def exchange(self, request: Request) -> tuple[int, bytes]:
        try:
            async with asyncio.timeout(self._timeout):
                if not self._streams or self._streams[0].at_eof():
                    self.close()
                    self._streams = await asyncio.open_connection(_HOST, self._port)
                reader, writer = self._streams
                writer.write(self._encode(request))
                return await _read_response(reader)
        except (OSError, asyncio.IncompleteReadError):
            self.close()
            return NO_ANSWER, b""

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None

    def _encode(self, request: Request) -> bytes:
        body = b"" if request.body is None else orjson.dumps(request.body)
        own = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        head = f"{request.method} {request.path} HTTP/1.1\r\n{self._headers}{own}"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def _read_response(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    status = int(head[9:12])
    if b"\r\ntransfer-encoding: chunked" not in head:
        length = head.partition(b"\r\ncontent-length:")[2].partition(b"\r")[0]
        return status, await reader.readexactly(int(length or 0))
    chunks = []
    while size := int(await reader.readuntil(b"\r\n"), 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    await reader.readexactly(2)
    return status, b"".join(chunks)
