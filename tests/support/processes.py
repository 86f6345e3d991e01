"""Processes and ports for tests and benchmarks. No process outlives the run that started it."""

import random
import signal
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from config.local.process import Child
from tests.support.waiting import wait_until

_reservations: list[socket.socket] = []


def free_port() -> int:
    """Return a loopback port that stays ours, even while its server is down for a restart.

    It lies below the range given to outgoing connections, and we hold the UDP port of the same
    number, which keeps other test runs on this machine from choosing it.
    """
    while True:
        address = ("127.0.0.1", random.SystemRandom().randrange(20_000, 32_000))
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(address)
            socket.create_server(address).close()
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return address[1]


class Process(Child):
    """A running program whose output goes to a file.

    `kill()` is kill -9 of it and its children; `terminate()` sends SIGTERM and waits. Both return
    the exit status. It also has `pid`, `returncode`, `signal(number)` and `wait(timeout)`.
    """

    url = ""  # set for a process that serves HTTP
    _frozen = False

    def __init__(self, command: Sequence[str | Path], log_file: Path, **options: Any) -> None:
        self.log_file = log_file
        with log_file.open("ab") as output:
            super().__init__(command, stdout=output, stderr=subprocess.STDOUT, **options)

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def children(self) -> list[psutil.Process]:
        """Every descendant, such as a worker's pool processes."""
        try:
            return list(psutil.Process(self.pid).children(recursive=True))
        except psutil.NoSuchProcess:
            return []

    def freeze(self) -> None:
        """Hang the process and its children (SIGSTOP): connections stay open, unanswered."""
        self._frozen = True
        self.signal_all(signal.SIGSTOP)

    def thaw(self) -> None:
        # Only if needed: a signal just after SIGCONT can reach any thread, and Python's main
        # thread then sleeps through it.
        if self._frozen:
            self._frozen = False
            self.signal_all(signal.SIGCONT)

    def signal_all(self, number: int) -> None:
        if self.returncode is not None:
            return
        self.signal(signal.SIGSTOP)  # so that it starts no child that we would miss
        for child in self.children():
            with suppress(psutil.NoSuchProcess):
                child.send_signal(number)
        self.signal(number)
        self.signal(signal.SIGSTOP if number == signal.SIGSTOP else signal.SIGCONT)

    def wait_ready(self, is_ready: Callable[[], object], timeout: float = 120) -> None:
        """Wait for `is_ready()`, failing at once with the log if the process exits first."""

        def ready_or_dead() -> object:
            if self.returncode is not None:
                raise RuntimeError(f"Exited with status {self.returncode}:\n{self.log}")
            return is_ready()

        wait_until(ready_or_dead, timeout, what=f"{self.log_file.stem} to start")
