"""Private Redis and PostgreSQL servers on loopback, for tests and benchmarks.

    with RedisServer() as redis, PostgresServer(durable=True) as postgres:
        redis.url, postgres.url           # known before start, and the same after a restart
        redis.client.flushall()           # a redis-py client
        redis.freeze(); redis.thaw()      # hang it (SIGSTOP), and let it go on
        postgres.kill(); postgres.start() # kill -9, then recover
        postgres.restart()                # stop() cleanly, then start()

Without `with`, call `start()`, and `close()` to stop the server and delete its files.

By default Redis forgets everything when it stops, and PostgreSQL skips fsync (it still keeps its
data through `kill()`). `durable=True` turns on Redis's append-only file and PostgreSQL's fsync.
`settings` overrides the server's own configuration, as in `settings={"shared_buffers": "1GB"}`.
"""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import psycopg
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support import programs
from tests.support.processes import Process, free_port
from tests.support.waiting import wait_until


class Server(ABC):
    program: str
    stop_signal = signal.SIGTERM
    url: str
    process: Process

    def __init__(self, *, durable: bool = False, settings: Mapping[str, str] | None = None) -> None:
        if not (executable := programs.find(self.program)):
            raise FileNotFoundError(f"{self.program} is not installed")
        self.executable = Path(executable)
        self.durable = durable
        self.settings = dict(settings or {})
        self.port = free_port()
        self.directory = Path(tempfile.mkdtemp(prefix=f"order-recalc-{self.program}-"))
        self.log_file = self.directory / f"{self.program}.log"

    @abstractmethod
    def _launch(self) -> Process: ...

    @abstractmethod
    def answers(self) -> bool: ...

    @property
    def running(self) -> bool:
        return hasattr(self, "process") and self.process.returncode is None

    def start(self) -> Self:
        """Start the server unless it is running, and wait until it answers."""
        if not self.running:
            self.process = self._launch()
            self.process.wait_ready(self.answers)
        return self

    def stop(self) -> None:
        if self.running:
            self.process.thaw()
            self.process.signal(self.stop_signal)
            self.process.reap()

    def restart(self) -> None:
        self.stop()
        self.start()

    def kill(self) -> None:
        self.process.signal_all(signal.SIGKILL)  # PostgreSQL's children leave its process group
        self.process.kill()

    def freeze(self) -> None:
        self.process.freeze()

    def thaw(self) -> None:
        self.process.thaw()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()


class RedisServer(Server):
    program = "redis-server"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        login = f":{self.settings['requirepass']}@" if "requirepass" in self.settings else ""
        self.url = f"redis://{login}127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, socket_timeout=30, retry=Retry(NoBackoff(), 1))

    def _launch(self) -> Process:
        settings = {
            "bind": "127.0.0.1",
            "port": str(self.port),
            "save": "",
            "appendonly": "yes" if self.durable else "no",
        } | self.settings
        arguments = [word for name, value in settings.items() for word in (f"--{name}", value)]
        return Process([self.executable, *arguments], self.log_file, cwd=self.directory)

    def answers(self) -> bool:
        try:
            return bool(self.client.ping())
        except redis.ConnectionError:
            return False


class PostgresServer(Server):
    """Serves the database `postgres`.

    `copy_of` starts it from a stopped server's data. `standby_of` makes it follow a running one.
    """

    program = "postgres"
    stop_signal = signal.SIGINT  # the "fast" shutdown, which does not wait for clients to leave

    def __init__(
        self, *, copy_of: Self | None = None, standby_of: Self | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self.cluster = self.directory / "cluster"
        self._template, self._primary = copy_of, standby_of
        self._run_options = _not_as_root(self.directory)

    def tool(self, name: str) -> Path:
        """The path of a program that came with this server, such as pg_dump."""
        return self.executable.resolve().with_name(name)

    def sql(self, query: str, *parameters: object, **options: Any) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.url, autocommit=True, **options) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def configure(self, name: str, value: str) -> None:
        """Change a setting of the running server, for open sessions too."""
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")
        wait_until(lambda: self.sql(f"SHOW {name}") == [(value,)], what=f"{name} to change")

    def promote(self) -> None:
        """Turn this standby into a primary, with no standby of its own to wait for."""
        self.configure("synchronous_standby_names", "")
        assert self.sql("SELECT pg_promote()") == [(True,)]

    def follow(self, primary: Self) -> None:
        """Start this stopped server afresh, at the same address, as a standby."""
        shutil.rmtree(self.cluster)
        self._primary = primary
        self.start()

    def _create_cluster(self) -> None:
        command: list[str | Path]
        if self._primary:
            options = f"-d {self._primary.url} --write-recovery-conf --checkpoint=fast --no-sync -D"
            command = [self.tool("pg_basebackup"), *options.split(), self.cluster]
        elif self._template:
            command = ["cp", "-Rp", self._template.cluster, self.cluster]
        else:
            options = "--username=postgres --auth=trust --encoding=UTF8 --no-locale --no-sync"
            command = [self.tool("initdb"), *options.split(), self.cluster]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._run_options)

    def _launch(self) -> Process:
        if not self.cluster.exists():
            self._create_cluster()
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": str(self.port),
            "unix_socket_directories": "",
            "max_connections": "200",
            "fsync": "on" if self.durable else "off",
        } | self.settings
        arguments = [f"--{name}={value}" for name, value in settings.items()]
        command: list[str | Path] = [self.executable, "-D", self.cluster, *arguments]
        return Process(command, self.log_file, **self._run_options)

    def answers(self) -> bool:
        return _accepts(self.url)


class PgBouncer(Server):
    """Pools in transaction mode. Every client gets one of only `size` sessions of `postgres`."""

    program = "pgbouncer"
    stop_signal = signal.SIGKILL

    def __init__(self, postgres: PostgresServer, size: int) -> None:
        super().__init__()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._postgres, self._size = postgres, size
        version = subprocess.check_output([self.executable, "-V"], text=True).split()[1]
        self.keeps_prepared_statements = [*map(int, version.split(".")[:2])] >= [1, 24]

    def _launch(self) -> Process:
        file = self.directory / "pgbouncer.ini"
        file.write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self._postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {self._size}\n"
            "server_round_robin = 1\n"
        )
        return Process([self.executable, file], self.log_file, **_not_as_root(self.directory))

    def answers(self) -> bool:
        return _accepts(self.url)


def _accepts(url: str) -> bool:
    try:
        psycopg.connect(url, connect_timeout=5).close()
    except psycopg.OperationalError:
        return False
    return True


def _not_as_root(directory: Path) -> dict[str, Any]:
    """How to run, in `directory`, a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {"cwd": directory}
    nobody = pwd.getpwnam("nobody")
    os.chown(directory, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": directory, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
