"""How the product and each peer are started and fed."""

import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks import environments
from benchmarks.arena import Arena, Edit
from benchmarks.load import Request
from benchmarks.programs import BATCH_SIZE, READY
from config.local.ports import is_listening
from recalc.policy import Policy
from tests.support.processes import Process
from tests.support.stack import ROOT

Env = Mapping[str, str]


class Setting(NamedTuple):
    """So many worker programs, each with this concurrency. Written as `2x16`."""

    workers: int
    concurrency: int

    def __str__(self) -> str:
        return f"{self.workers}x{self.concurrency}"


# The product's default: one worker with a pool of four.
OUR_SETTING = Setting(1, 4)
_CELERY_SETTINGS = tuple(Setting(*pair) for pair in ((2, 1), (4, 1), (1, 2), (1, 4), (2, 2)))


class Contestant(ABC):
    name: str
    module: str
    description: str
    # The best that `python -m benchmarks tune` found among `candidates`.
    setting: Setting
    candidates: tuple[Setting, ...] = ()
    # For the measures of delay, where another setting does better.
    delay_setting: Setting | None = None
    # How much of a backlog it is timed on. A slow peer would need many minutes for all of it.
    share = 1.0
    is_peer = True
    env: Env = {}

    @abstractmethod
    def worker_arguments(self, index: int) -> list[str]: ...

    @property
    def python(self) -> str | Path:
        return environments.python_of(self.name) if self.is_peer else sys.executable

    def describe(self) -> str:
        pins = f" ({', '.join(environments.own_pins(self.name))})" if self.is_peer else ""
        other = f" ({self.delay_setting} for delays)" if self.delay_setting else ""
        return f"**{self.name}**, {self.setting}{other}: {self.description}{pins}."

    def start_workers(self, arena: Arena) -> list[Process]:
        # The peers share our tables, but must not pay for our triggers.
        for table in "orders_order", "orders_line":
            arena.sql(f"ALTER TABLE {table} {'DISABLE' if self.is_peer else 'ENABLE'} TRIGGER USER")
        workers = [
            self.spawn(arena, *self.worker_arguments(index))
            for index in range(self.setting.workers)
        ]
        for worker in workers:
            _await_ready(worker)
        return workers

    def drive(self, arena: Arena, *arguments: object) -> None:
        self.run(arena, "-m", "benchmarks.programs.driver", self.module, *map(str, arguments))

    def spawn(self, arena: Arena, *arguments: str, env: Env | None = None) -> Process:
        log = arena.directory / f"{self.name}-{len(arena.processes)}.log"
        log.unlink(missing_ok=True)
        env = {**arena.env, **self.env, **(env or {})}
        arena.processes.append(Process([self.python, *arguments], log, env=env, cwd=ROOT))
        return arena.processes[-1]

    def run(self, arena: Arena, *arguments: str) -> str:
        command, env = [self.python, *arguments], {**arena.env, **self.env}
        return subprocess.check_output(command, env=env, cwd=ROOT, text=True, timeout=3600)


class WebContestant(Contestant):
    """One that also takes edits over HTTP."""

    # The Redis list that is its broker's queue.
    queue: str

    @abstractmethod
    def start_web(self, arena: Arena, processes: int, env: Env | None = None) -> Mapping[str, str]:
        """Serve at `arena.url`, and return the headers that authenticate a request."""

    @abstractmethod
    def request(self, edit: Edit) -> Request: ...


class Ours(WebContestant):
    name = "ours"
    module = "benchmarks.programs.ours"
    description = "this project, with its default settings"
    setting = OUR_SETTING
    candidates = (OUR_SETTING, Setting(1, 2), Setting(1, 3), Setting(2, 2))
    is_peer = False
    queue = "recalc"

    def worker_arguments(self, index: int) -> list[str]:
        options = f"--hostname={index}@ours --concurrency={self.setting.concurrency} -l info"
        return ["-m", "celery", "-A", "config", "worker", *options.split()]

    def start_web(self, arena: Arena, processes: int, env: Env | None = None) -> Mapping[str, str]:
        arena.start_web(f"--workers={processes}", env=env)
        return {"Authorization": f"Bearer {arena.token}"}

    def request(self, edit: Edit) -> Request:
        change = {"id": edit.line_id, "quantity": str(edit.quantity)}
        return Request("PATCH", f"/api/orders/{edit.order_id}/lines", {"update": [change]})


class Limit(Contestant):
    name = "limit"
    module = "benchmarks.programs.limit"
    description = f"our own load, compute and write in a bare loop, {BATCH_SIZE} orders at a time"
    setting = Setting(OUR_SETTING.concurrency, 1)
    candidates = (setting, Setting(2, 1), Setting(3, 1))
    is_peer = False

    def worker_arguments(self, index: int) -> list[str]:
        return ["-m", self.module, str(index), str(self.setting.workers)]


class CeleryPeer(Contestant):
    candidates = _CELERY_SETTINGS

    def worker_arguments(self, index: int) -> list[str]:
        size = self.setting.concurrency
        pool = "--pool=solo" if size == 1 else f"--concurrency={size}"
        lean = "--without-gossip", "--without-mingle", "--without-heartbeat"
        return ["-m", "celery", "-A", self.module, "worker", f"-n{index}@peer", pool, *lean]


class Recipe(CeleryPeer, WebContestant):
    name = "recipe"
    module = "benchmarks.programs.recipe.tasks"
    description = (
        "Django REST framework and a Celery `countdown` task per edit, with persistent "
        "connections, rates kept in memory, and no middleware, results, events or log lines"
    )
    setting = Setting(2, 1)
    share = 0.05
    env = {"DJANGO_SETTINGS_MODULE": "benchmarks.programs.recipe.settings"}
    queue = "celery"

    def start_web(self, arena: Arena, processes: int, env: Env | None = None) -> Mapping[str, str]:
        if not arena.value("SELECT to_regclass('authtoken_token')"):
            self.run(arena, "-m", "django", "migrate", "authtoken")
            user = "createsuperuser --no-input --username=editor --email=editor@example.com"
            self.run(arena, "-m", "django", *user.split())
            self.run(arena, "-m", "django", "drf_create_token", "editor")
        options = (
            f"--interface=wsgi --http=1 --no-ws --port={arena.port} --workers={processes} "
            f"--blocking-threads={Policy().web_threads} benchmarks.programs.recipe.wsgi:application"
        )
        web = self.spawn(arena, "-m", "granian", *options.split(), env=env)
        web.wait_ready(lambda: is_listening(("127.0.0.1", arena.port)))
        return {"Authorization": f"Token {arena.value('SELECT key FROM authtoken_token')}"}

    def request(self, edit: Edit) -> Request:
        path = f"/api/orders/{edit.order_id}/lines/{edit.line_id}"
        return Request("PATCH", path, {"quantity": str(edit.quantity)})


class Batches(CeleryPeer):
    name = "celery-batches"
    module = "benchmarks.programs.batches"
    description = (
        f"a message per order, with no debouncing, flushed {BATCH_SIZE} at a time into our own "
        "load, compute and write, with unlimited prefetch and persistent connections"
    )
    setting = Setting(2, 1)
    share = 0.2


class BullMQ(Contestant):
    name = "bullmq"
    module = "benchmarks.programs.bull"
    description = (
        "BullMQ for Python in debounce mode, on uvloop and an asyncpg pool, with rates kept in "
        "memory, two prepared statements for each order, and waits finer than a second"
    )
    setting, delay_setting = Setting(2, 4), Setting(2, 16)
    candidates = tuple(Setting(n, size) for n in (1, 2, 4) for size in (4, 16, 64))

    def worker_arguments(self, index: int) -> list[str]:
        return ["-m", self.module, str(self.setting.concurrency)]


def all_contestants() -> dict[str, Contestant]:
    return {one.name: one for one in (Ours(), Recipe(), BullMQ(), Batches(), Limit())}


def _await_ready(worker: Process) -> None:
    worker.wait_ready(lambda: READY in worker.log)
