"""Orders recalculated per second, from a backlog that is loaded while the workers are paused."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

from benchmarks import data, oracle
from benchmarks.arena import Arena, require_none
from benchmarks.contestants import Contestant
from benchmarks.measures import Options
from benchmarks.programs import BATCH_SIZE, QUIET_MS
from benchmarks.results import Row, Target

ORDERS = 100_000
TARGETS = (
    Target(("bullmq", "recipe"), "at least", 20),
    Target(("celery-batches",), "at least", 2),
    Target(("limit",), "at least", 0.8),
)


class Backlog:
    def __init__(self, arena: Arena, *, whole: bool) -> None:
        self.arena, self._whole = arena, whole
        self._expected = oracle.expected_totals(arena)
        self._queues: dict[str, dict[Any, Any]] = {}

    def part_for(self, contestant: Contestant) -> range:
        ids = self.arena.ids
        return ids if self._whole else ids[: max(BATCH_SIZE, round(len(ids) * contestant.share))]

    def drain(self, contestant: Contestant) -> tuple[float, dict[str, float]]:
        """Return the orders per second, and the microseconds of processor time for each."""
        arena, ids = self.arena, self.part_for(contestant)
        queue = self._queue_of(contestant)
        arena.sql("TRUNCATE orders_totals")
        with arena.turn():
            workers = contestant.start_workers(arena)
            time.sleep(0.5)  # a pool's processes finish starting after their parent is ready
            for worker in workers:
                worker.freeze()
            self._load(queue)
            cpu, started = arena.cpu_seconds(), time.time()
            for worker in workers:
                worker.thaw()
            arena.await_events(len(ids))
            cpu_us = arena.cpu_us_each(cpu, len(ids))

        expected = {order_id: self._expected[order_id] for order_id in ids}
        faults = oracle.wrong_totals(arena, expected)
        require_none(faults + oracle.wrong_events(arena, expected, once=True), contestant.name)
        return len(ids) / (arena.last_settled(ids) - started), cpu_us

    def _queue_of(self, contestant: Contestant) -> dict[Any, Any]:
        """What the contestant's own client puts in Redis, kept because enqueueing is slow."""
        if contestant.name not in self._queues:
            redis, ids = self.arena.redis.client, self.part_for(contestant)
            redis.flushall()
            contestant.drive(self.arena, "enqueue", ids.start, ids.stop)
            time.sleep(QUIET_MS / 1000)
            self._queues[contestant.name] = {
                key: redis.dump(key) for key in redis.scan_iter(count=1000)
            }
        return self._queues[contestant.name]

    def _load(self, queue: dict[Any, Any]) -> None:
        data.insert_totals(self.arena, self.arena.ids, settled=False)
        self.arena.sql("VACUUM ANALYZE orders_totals")
        with self.arena.redis.client.pipeline() as redis:
            for key, dump in queue.items():
                redis.restore(key, 0, dump, replace=True)
            redis.execute()


@contextmanager
def _backlog(options: Options, orders: int, lines: data.Shape = 10) -> Iterator[Backlog]:
    with Arena(options.orders or orders, lines=lines, settled=False) as arena:
        yield Backlog(arena, whole=options.whole)


def ten_lines(options: Options) -> list[Row]:
    with _backlog(options, ORDERS) as backlog:
        rates = Row(f"Orders per second, backlog of {len(backlog.arena.ids):,}, 10 lines", TARGETS)
        return _compare(options, backlog, rates, Row("Processor µs per order, 10 lines"))


def real_spread(options: Options) -> list[Row]:
    # Its orders have over twice as many lines on average.
    with _backlog(options, ORDERS // 2, data.REAL) as backlog:
        rates = Row(f"Orders per second, backlog of {len(backlog.arena.ids):,}, real sizes")
        return _compare(options, backlog, rates, Row("Processor µs per order, real sizes"))


def tune(options: Options) -> list[Row]:
    """Drain with each candidate setting, to find the best one for this machine."""
    trials = []
    for contestant in options.contestants:
        for setting in contestant.candidates:
            trials.append(copy(contestant))
            trials[-1].setting = setting
    settings = sorted({trial.setting for trial in trials})
    rows = {setting: Row(f"Orders per second as {setting}") for setting in settings}
    with _backlog(options, ORDERS) as backlog:
        for trial in options.turns(trials):
            rate, cpu_us = backlog.drain(trial)
            rows[trial.setting].add(trial.name, rate, f"({sum(cpu_us.values()):,.0f} µs each)")
    return list(rows.values())


def _compare(options: Options, backlog: Backlog, rates: Row, cpu: Row) -> list[Row]:
    for contestant in options.turns(options.contestants):
        rate, cpu_us = backlog.drain(contestant)
        rates.add(contestant.name, rate)
        cpu.add_parts(contestant.name, cpu_us)
    parts = ", ".join(
        f"{contestant.name} on the first {len(part):,}"
        for contestant in options.contestants
        if (part := backlog.part_for(contestant)) != backlog.arena.ids
    )
    if parts:
        rates.notes.append(f"{rates.title}: timed {parts}.")
    return [rates, cpu]
