"""The real product in real processes, with a Redis, a database and a DATA_DIR of its own.

Tests get one from a fixture. `stack` is shared by a file's tests, with a web server and one worker
running: use it where a test breaks nothing and can ignore other tests' orders. `make_stack`
gives a migrated stack with nothing running yet:

    def test_a_killed_worker_loses_nothing(make_stack):
        stack = make_stack(env={"RECALC_QUIET_MS": "100"})
        stack.start_web()
        worker = stack.start_worker("--concurrency=2")
        order = stack.http.post("/api/orders", json={...}).json()
        worker.kill()
        stack.redis.restart()
        stack.manage("recalc", "status", check=False).stdout
        stack.sql("SELECT count(*) FROM orders_line")  # [(1,)]

Elsewhere, as in benchmarks: `with Stack("postgresql", durable=True) as stack: ...`.

- `start_web`, `start_worker` and `start_flower` wait until the process is ready, take `env=` for
  that process alone, and return a `tests.support.processes.Process`. `spawn` starts any other
  Python program.
- `redis` and `postgres` (None on SQLite) are `tests.support.servers` servers, free to be broken.
- `add_standby()`, before any process starts, lists two PostgreSQL hosts in DATABASE_URL. Then
  `fail_over_postgres()` kills the primary and promotes the other, which becomes `postgres`.
- `url` is the web server's address, the same after a restart; `http` is a client for it that
  sends `token`. `env` is the environment of every process.
- A failed test shows the end of each process's log. A crash of Python fails it, even where Granian
  or Celery replaced the process and nothing else showed.
"""

import atexit
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import httpx

from config.local.ports import is_listening
from tests.support.processes import Process, free_port
from tests.support.servers import PostgresServer, RedisServer
from tests.support.waiting import wait_until

# Arguments for a PostgreSQL connection on which the triggers are silent.
UNWATCHED: dict[str, Any] = {"options": "-c recalc.unwatched=*"}
ROOT = Path(__file__).resolve().parents[2]
CRASH = "Fatal Python error"
FLOWER_LOGIN = ("flower", "test-password")
PRODUCT_VARIABLES = (
    *("ALLOWED_HOSTS", "BEHIND_TLS_PROXY", "DATA_DIR", "DATABASE_", "DEBUG", "REDIS_URL"),
    *("SECRET_KEY", "CELERY_", "DJANGO_", "FLOWER_", "LOG_", "ORDERS_", "RECALC_"),
)

Env = Mapping[str, str] | None


def clean_environment() -> dict[str, str]:
    """This process's environment, less whatever could point the product at real servers."""
    return {k: v for k, v in os.environ.items() if not k.startswith(PRODUCT_VARIABLES)}


@contextmanager
def unwatched_sqlite(connection: sqlite3.Connection) -> Iterator[None]:
    """A transaction in which the triggers are silent."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if not connection.execute("PRAGMA table_info(recalc_unwatched)").fetchall():
            yield  # An earlier release has no triggers.
            return
        connection.execute("INSERT INTO recalc_unwatched VALUES ('*')")
        yield
        connection.execute("DELETE FROM recalc_unwatched")


class Stack:
    open_stacks: list["Stack"] = []

    def __init__(
        self,
        database: str = "sqlite",
        env: Env = None,
        *,
        durable: bool = False,
        migrated: bool = True,
    ) -> None:
        self.database = database
        self.source = ROOT
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes: list[Process] = []
        self.postgres: PostgresServer | None = None
        template = _migrated_template(database) if migrated else None
        with ExitStack() as cleanup:
            self.directory = Path(tempfile.mkdtemp(prefix="order-recalc-stack-"))
            cleanup.callback(shutil.rmtree, self.directory, ignore_errors=True)
            self.data_dir = self.directory / "data"
            self.redis = cleanup.enter_context(RedisServer())
            self.env = clean_environment() | {
                "DATA_DIR": str(self.data_dir),
                "REDIS_URL": self.redis.url,
                "DJANGO_SETTINGS_MODULE": "config.settings",
                "PYTHONPATH": str(ROOT),
                "PYTHONUNBUFFERED": "1",
                "PYTHONFAULTHANDLER": "1",
            }
            if template:
                shutil.copytree(template.data_dir, self.data_dir)
                self.token = template.token
            if database == "postgresql":
                original = template.postgres if template else None
                server = PostgresServer(durable=durable, copy_of=original)
                self.postgres = cleanup.enter_context(server)
                self.env["DATABASE_URL"] = server.url
            self.env |= env or {}
            self._cleanup = cleanup.pop_all()
        self.open_stacks.append(self)

    def use_source(self, source: Path) -> None:
        """Run later processes from this source tree, such as an earlier release's."""
        self.source = source
        self.env["PYTHONPATH"] = str(source)

    def add_standby(self) -> PostgresServer:
        """Start a synchronous standby, so that it holds every commit that the primary confirms."""
        assert self.postgres
        primary = self.postgres
        self.standby = self._cleanup.enter_context(
            PostgresServer(durable=primary.durable, standby_of=primary)
        )
        self.wait_for_standby()
        hosts = f"127.0.0.1:{self.standby.port},127.0.0.1:{primary.port}"
        self.env["DATABASE_URL"] = (
            f"postgresql://postgres@{hosts}/postgres?target_session_attrs=read-write"
        )
        return self.standby

    def wait_for_standby(self) -> None:
        """After a failover, the old primary is first rebuilt as the standby."""
        primary = self.postgres
        assert primary
        if not self.standby.running:
            self.standby.follow(primary)
        primary.configure("synchronous_standby_names", "*")
        [(written,)] = primary.sql("SELECT pg_current_wal_flush_lsn()")
        in_step = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= %s"
        wait_until(lambda: primary.sql(in_step, written), what="the standby to catch up")

    def fail_over_postgres(self) -> None:
        assert self.postgres
        self.postgres.kill()
        self.standby.promote()
        self.postgres, self.standby = self.standby, self.postgres

    def spawn(self, name: str, *python_arguments: str, env: Env = None) -> Process:
        """Start `python ARGUMENTS` in this stack's environment, without waiting for it."""
        process = Process(
            [sys.executable, *python_arguments],
            self.directory / f"{name}-{len(self.processes)}.log",
            env={**self.env, **(env or {})},
            cwd=self.source,
        )
        self.processes.append(process)
        return process

    def start_web(self, *args: str, port: int | None = None, env: Env = None) -> Process:
        """Run `manage.py serve` at `self.url`, or a second server on a `free_port()`."""
        port = port or self.port
        web = self.spawn("web", "manage.py", "serve", f"--port={port}", *args, env=env)
        web.url = f"http://127.0.0.1:{port}"
        web.wait_ready(lambda: is_listening(("127.0.0.1", port)) and _answers(web.url))
        return web

    def start_worker(self, *args: str, env: Env = None, wait: bool = True) -> Process:
        """Run `celery -A config worker` under a node name of its own."""
        name = f"--hostname=worker{len(self.processes)}@test"
        command = ("-m", "celery", "-A", "config", "worker", name, "--loglevel=info", *args)
        worker = self.spawn("worker", *command, env=env)
        if wait:
            worker.wait_ready(lambda: " ready." in worker.log)
        return worker

    def start_flower(self, *args: str, env: Env = None, login: bool = True) -> Process:
        """Run `celery -A config flower` at the result's `url`, with the login FLOWER_LOGIN."""
        port = free_port()
        command = ("-m", "celery", "-A", "config", "flower", f"--port={port}", *args)
        defaults = {"FLOWER_BASIC_AUTH": ":".join(FLOWER_LOGIN)} if login else {}
        flower = self.spawn("flower", *command, env={**defaults, **(env or {})})
        flower.url = f"http://127.0.0.1:{port}"
        flower.wait_ready(lambda: is_listening(("127.0.0.1", port)))
        return flower

    def manage(
        self, *args: str | Path, check: bool = True, env: Env = None, timeout: float = 600
    ) -> subprocess.CompletedProcess[str]:
        """Run `manage.py ARGS` to its end. With `check`, a failure raises with its output."""
        result = subprocess.run(
            [sys.executable, "manage.py", *args],
            env={**self.env, **(env or {})},
            cwd=self.source,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        if check and result.returncode:
            raise RuntimeError(f"manage.py {args} failed:\n{result.stdout}{result.stderr}")
        return result

    def sql(self, query: str, *parameters: object, watched: bool = False) -> list[tuple[Any, ...]]:
        """Run and commit one statement, with %s for each parameter, and return its rows.

        Unless it is `watched`, the triggers stay silent, as for set-up and for planting drift.
        """
        if self.postgres:
            return self.postgres.sql(query, *parameters, **({} if watched else UNWATCHED))
        file = self.data_dir / "db.sqlite3"
        with closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as connection:
            query = query.replace("%s", "?") if parameters else query
            writes = query.split()[0].upper() in {"INSERT", "UPDATE", "DELETE", "WITH"}
            with nullcontext() if watched or not writes else unwatched_sqlite(connection):
                return connection.execute(query, parameters).fetchall()

    @cached_property
    def token(self) -> str:
        return self.manage("create_token", "tests").stdout.strip()

    @cached_property
    def http(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.token}"}
        client = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        self._cleanup.callback(client.close)
        return client

    def logs(self, lines: int = 60) -> str:
        """The end of every process's log."""
        return "\n".join(
            "\n".join([f"--- {process.log_file.name}", *process.log.splitlines()[-lines:]])
            for process in self.processes
        )

    def close(self) -> None:
        if self not in self.open_stacks:
            return
        self.open_stacks.remove(self)
        if "COVERAGE_PROCESS_CONFIG" in self.env:  # a killed process would save no coverage
            for process in self.processes:
                process.thaw()
                process.signal(signal.SIGTERM)
            for process in self.processes:
                process.reap(15)
        for process in self.processes:
            process.kill()
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            print(self.logs(), file=sys.stderr)
        crashes = [process.log for process in self.processes if CRASH in process.log]
        self.close()
        assert not crashes, crashes[0]


@cache
def _migrated_template(database: str) -> Stack:
    """A stopped stack to copy from, since copying is much quicker than migrating."""
    template = Stack(database, migrated=False)
    atexit.register(template.close)
    template.manage("migrate", "--skip-checks")
    assert template.token  # made once, here, since each command takes a second to start
    template.redis.stop()
    if template.postgres:
        template.postgres.stop()
    return template


def _answers(url: str) -> bool:
    try:
        httpx.get(f"{url}/healthz", timeout=30, trust_env=False)
    except httpx.TransportError:
        return False
    return True
