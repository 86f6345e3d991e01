"""A proxy between two ports of loopback that delays each way, and counts round trips."""

import socket
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Self

_HOST = "127.0.0.1"


class DelayLine:
    def __init__(self, server_port: int, one_way_s: float) -> None:
        self._server_port, self._one_way_s = server_port, one_way_s
        self._listener = socket.create_server((_HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        # How often a client has spoken after an answer, and so had to wait for it.
        self.round_trips = 0

    def __enter__(self) -> Self:
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._join(client, socket.create_connection((_HOST, self._server_port)))

    def _join(self, client: socket.socket, server: socket.socket) -> None:
        answered = True

        def receive(source: socket.socket, pieces: SimpleQueue[tuple[float, bytes]]) -> None:
            nonlocal answered
            with suppress(OSError):
                while piece := source.recv(1 << 16):
                    if source is client and answered:
                        self.round_trips += 1
                    answered = source is server
                    pieces.put((time.monotonic() + self._one_way_s, piece))
            pieces.put((0, b""))

        for source, target in (client, server), (server, client):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            pieces: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
            Thread(target=receive, args=(source, pieces), daemon=True).start()
            Thread(target=_deliver, args=(pieces, target), daemon=True).start()


def _deliver(pieces: SimpleQueue[tuple[float, bytes]], target: socket.socket) -> None:
    with target, suppress(OSError):
        for due, piece in iter(pieces.get, (0, b"")):
            time.sleep(max(0, due - time.monotonic()))
            target.sendall(piece)
