"""One durable PostgreSQL, one Redis and one set of orders, on which contestants take turns."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

import psutil
import psycopg

from benchmarks import data, oracle
from tests.support.processes import Process
from tests.support.servers import PostgresServer
from tests.support.stack import Stack

POSTGRES_SETTINGS = {
    "shared_buffers": "1GB",
    "max_wal_size": "8GB",
    # Commit times come from PostgreSQL, so no contestant reports its own.
    "track_commit_timestamp": "on",
}
PATIENCE_S = 60.0
ORDERS_AT_A_TIME = 25


class Edit(NamedTuple):
    order_id: int
    line_id: int
    quantity: int


class WrongResultError(Exception):
    """A contestant's work was wrong or incomplete, so its speed means nothing."""


def require_none(faults: list[str], who: str) -> None:
    if faults:
        raise WrongResultError(f"{who}: {len(faults)} fault(s). The first: {faults[0]}")


def configure(server: PostgresServer, **settings: str) -> None:
    server.settings |= POSTGRES_SETTINGS | settings
    server.restart()


class Arena(Stack):
    postgres: PostgresServer

    def __init__(
        self, orders: int, *, lines: data.Shape = 10, settled: bool = True, **settings: str
    ) -> None:
        super().__init__("postgresql", durable=True)
        configure(self.postgres, **settings)
        # Redis ends a blocking wait only on a tick, which by default would cost BullMQ 100 ms.
        self.redis.client.config_set("hz", 100)
        self.ids = data.populate(self, orders, lines=lines, settled=settled)
        # Never the same twice, so that every edit changes its order's totals.
        self._quantities = count(data.MAX_QUANTITY + 1)
        self._watcher = self._cleanup.enter_context(
            psycopg.connect(self.postgres.url, autocommit=True)
        )

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Begin with no events and an empty Redis. Stop whatever is started meanwhile."""
        self.redis.client.flushall()
        self.sql("TRUNCATE orders_event RESTART IDENTITY CASCADE")
        self.sql("VACUUM ANALYZE orders_totals")
        self.sql("CHECKPOINT")
        try:
            yield
        finally:
            for process in self.processes:
                process.kill()
        self.processes.clear()

    def bursts(self, ids: range, edits_each: int) -> Iterator[Edit]:
        """Edits that go round a few orders at a time, so that each order's come close together."""
        lines = list(data.first_lines(self, ids).items())
        return (
            Edit(order_id, line_id, next(self._quantities))
            for start in range(0, len(lines), ORDERS_AT_A_TIME)
            for order_id, line_id in lines[start : start + ORDERS_AT_A_TIME] * edits_each
        )

    def value(self, query: str) -> Any:
        """One value, over a connection that stays open, so that polling costs little."""
        return self._watcher.execute(query).fetchall()[0][0]

    def await_events(self, wanted: int) -> None:
        seen, give_up_at = 0, time.monotonic() + PATIENCE_S
        while seen < wanted or self.value("SELECT count(*) FROM orders_event") < wanted:
            time.sleep(0.2)
            if (newest := self.value("SELECT coalesce(max(id), 0) FROM orders_event")) > seen:
                seen, give_up_at = newest, time.monotonic() + PATIENCE_S
            if time.monotonic() > give_up_at:
                raise WrongResultError(f"Work stopped after {seen} of {wanted} events.")

    def await_edits(self, edits: Sequence[Edit], who: str) -> None:
        """Check that the edits were saved, wait for right totals, and check the events."""
        sent = {(edit.line_id, edit.quantity) for edit in edits}
        query = "SELECT id, quantity FROM orders_line WHERE id = ANY(%s)"
        stored = self.sql(query, [edit.line_id for edit in edits])
        require_none([f"Line {row[0]} was not changed." for row in stored if row not in sent], who)

        ids = {edit.order_id for edit in edits}
        expected = oracle.expected_totals(self, range(min(ids), max(ids) + 1))
        expected = {order_id: expected[order_id] for order_id in ids}
        give_up_at = time.monotonic() + PATIENCE_S
        while (faults := oracle.wrong_totals(self, expected)) and time.monotonic() < give_up_at:
            time.sleep(0.3)
        require_none(faults + oracle.wrong_events(self, expected), who)

    def commit_times(self, table: str, key: str, keys: Iterable[int]) -> dict[int, float]:
        """When each row was last written, on the clock of `time.time()`."""
        moment = "extract(epoch FROM pg_xact_commit_timestamp(xmin))::float8"
        return dict(self.sql(f"SELECT {key}, {moment} FROM {table} WHERE {key} = ANY(%s)", [*keys]))

    def last_settled(self, ids: Iterable[int]) -> float:
        return max(self.commit_times("orders_totals", "order_id", ids).values())

    def cpu_seconds(self) -> dict[str, float]:
        """The processor time used so far by each part of the system."""
        return {
            "programs": sum(map(cpu_seconds_of, self.processes)),
            "PostgreSQL": cpu_seconds_of(self.postgres.process),
            "Redis": cpu_seconds_of(self.redis.process),
        }

    def cpu_us_each(self, before: Mapping[str, float], items: int) -> dict[str, float]:
        return {
            part: (now - before[part]) * 1e6 / items for part, now in self.cpu_seconds().items()
        }


def cpu_seconds_of(process: Process) -> float:
    seconds = 0.0
    with suppress(psutil.NoSuchProcess):
        for member in psutil.Process(process.pid), *process.children():
            with suppress(psutil.NoSuchProcess):
                # User and system time: its own, and that of its ended children.
                seconds += sum(member.cpu_times()[:4])
    return seconds
