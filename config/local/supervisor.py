"""Starts services, restarts one that dies, and stops them all."""

import logging
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Self

from django.core.management import CommandError

from config.local.process import Child

logger = logging.getLogger(__name__)

START_SECONDS = 120
STOP_SECONDS = 40  # a worker may take 30 s to finish its batches
STEADY_SECONDS = 30  # a service that ran for this long was not in a crash loop
MOST_QUICK_DEATHS = 5


@dataclass(frozen=True)
class Service:
    name: str
    command: Sequence[str]
    is_ready: Callable[[], bool]
    env: Mapping[str, str] | None = None
    cwd: Path | None = None
    messages: str = "above"


class Running:
    """A service and its present process."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.quick_deaths = 0
        self._launch()

    def _launch(self) -> None:
        self.child = Child(self.service.command, env=self.service.env, cwd=self.service.cwd)
        self.started = time.monotonic()

    def wait_until_ready(self) -> None:
        while not self.service.is_ready():
            if self.child.returncode is not None:
                raise self._failure("could not start")
            if time.monotonic() - self.started > START_SECONDS:
                raise self._failure(f"did not start in {START_SECONDS} s")
            time.sleep(0.05)

    def restart_if_dead(self) -> None:
        if self.child.returncode is None:
            return
        status = self.child.kill()  # its own children may have outlived it
        was_steady = time.monotonic() - self.started > STEADY_SECONDS
        self.quick_deaths = 0 if was_steady else self.quick_deaths + 1
        if self.quick_deaths > MOST_QUICK_DEATHS:
            raise self._failure("keeps stopping")
        logger.warning("%s stopped with status %s; starting it again", self.service.name, status)
        time.sleep(self.quick_deaths / 2)  # time for its port to come free
        self._launch()

    def _failure(self, what: str) -> CommandError:
        service = self.service
        return CommandError(f"{service.name} {what}; see its messages {service.messages}.")


class Supervisor:
    """Services start in groups. Leaving the `with` block stops the groups, last first."""

    def __init__(self) -> None:
        self._groups: list[list[Running]] = []
        self._kill_all = ExitStack()

    def start(self, *services: Service) -> None:
        """Start `services` side by side, and return once all are ready."""
        group: list[Running] = []
        self._groups.append(group)
        for service in services:
            group.append(Running(service))
            self._kill_all.callback(_kill, group[-1])
        for running in group:
            running.wait_until_ready()

    def keep_running(self) -> NoReturn:
        while True:
            time.sleep(0.25)
            for group in self._groups:
                for running in group:
                    running.restart_if_dead()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._kill_all:  # reached early by a second Ctrl-C
            for group in reversed(self._groups):
                for running in group:
                    running.child.signal(signal.SIGTERM)
                for running in group:
                    running.child.reap(STOP_SECONDS)


def _kill(running: Running) -> None:
    running.child.kill()
