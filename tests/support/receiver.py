"""A webhook receiver on loopback, which checks signatures as a real one should.

    with Receiver() as receiver:
        receiver.subscribe(stack)  # whose workers need ORDERS_WEBHOOKS_ALLOW_PRIVATE=1
        ...
        receiver.events()  # {event id: the event as the feed shows it}
        receiver.latest()  # {order id: its event with the highest sequence}
        assert not receiver.rejected

Set `reply` to a `Reply`, or to a function from the payload to one, to make it misbehave.
"""

import base64
import json
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ssl import SSLContext
from threading import Event, Thread
from typing import Any, NamedTuple, Self

from standardwebhooks import Webhook, WebhookVerificationError


@dataclass(frozen=True)
class Reply:
    status: int = 204
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    # Waiting before the reply, and between its bytes, ends when `Receiver.released` is set.
    delay_s: float = 0
    drip_s: float = 0


class Request(NamedTuple):
    id: str
    payload: dict[str, Any]
    status: int


class Receiver:
    def __init__(
        self,
        reply: Reply | Callable[[dict[str, Any]], Reply] | None = None,
        tls: SSLContext | None = None,
    ) -> None:
        self.reply = reply or Reply()
        self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        # Every request with a good signature, repeats included, and the bodies of all others.
        self.requests: list[Request] = []
        self.rejected: list[bytes] = []
        self.connections: list[Any] = []
        self.released = Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def subscribe(self, stack: Any) -> None:
        """Add an endpoint for this receiver to a `Stack`. It gets the events made from now on."""
        fields = {"name": f"receiver {self.port}", "url": self.url, "secret": self.secret}
        code = f"from orders.models import Endpoint; Endpoint.objects.create(**{fields!r})"
        stack.manage("shell", "--no-imports", "-c", code)

    def events(self) -> dict[str, dict[str, Any]]:
        """The events that were answered with a 2xx."""
        return {r.id: r.payload["data"] for r in list(self.requests) if r.status // 100 == 2}

    def latest(self) -> dict[int, dict[str, Any]]:
        in_order = sorted(self.events().values(), key=lambda event: event["sequence"])
        return {event["order_id"]: event for event in in_order}

    def close(self) -> None:
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    receiver: Receiver


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.receiver.connections.append(self.client_address)
        with suppress(ConnectionError):  # senders give up, and are killed
            super().handle()

    def do_POST(self) -> None:
        receiver = self.server.receiver
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        try:
            Webhook(receiver.secret).verify(body, dict(self.headers), json_parse=False)
        except WebhookVerificationError:
            receiver.rejected.append(body)
            self._send(Reply(401))
            return
        payload = json.loads(body)
        reply = receiver.reply(payload) if callable(receiver.reply) else receiver.reply
        receiver.requests.append(Request(self.headers["webhook-id"], payload, reply.status))
        self._send(reply)

    def _send(self, reply: Reply) -> None:
        headers = {"Content-Length": len(reply.body), **reply.headers}
        lines = [f"HTTP/1.1 {reply.status} Reply", *(f"{k}: {v}" for k, v in headers.items())]
        data = "\r\n".join([*lines, "", ""]).encode() + reply.body
        released = self.server.receiver.released
        released.wait(reply.delay_s)
        while reply.drip_s and data and not released.wait(reply.drip_s):
            self.wfile.write(data[:1])
            data = data[1:]
        self.wfile.write(data)
