"""The faults. Each breaks something, leaves it broken for a moment, and starts it again."""

import random
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

import psutil
import psycopg

from recalc.schedule.address import Address
from tests.support.sentinel import SentinelGroup
from tests.support.stack import Stack


class Cluster:
    """A web server and two worker nodes, on a Redis and a PostgreSQL that each have a replica."""

    def __init__(
        self, stack: Stack, redis: SentinelGroup, chance: random.Random, stall_s: float
    ) -> None:
        self.stack = stack
        self.redis = redis
        self.chance = chance
        self.stall_s = stall_s
        self.schedule = Address.parse(redis.url).client(socket_timeout=30)
        self.editing = threading.Event()
        self.editing.set()
        stack.env["REDIS_URL"] = redis.url
        if stack.postgres:
            stack.add_standby()
        self.web = stack.start_web()
        self.workers = [stack.start_worker(), stack.start_worker()]

    def faults(self) -> list[Callable[[], None]]:
        stalls = [self.pause, self.hold_locks, self.freeze_worker]
        processes = [self.kill_child, self.kill_worker, self.kill_web]
        data = [self.flush_redis, self.lose_redis_keys]
        redis = [self.restart_redis, self.freeze_redis, self.fail_over_redis]
        postgres = [self.restart_postgres, self.kill_postgres, self.fail_over_postgres]
        return stalls + processes + data + redis + (postgres if self.stack.postgres else [])

    def pause(self) -> None:
        """No edits arrive, so that threads and connections fall idle."""
        self.editing.clear()
        time.sleep(self.stall_s)
        self.editing.set()

    def hold_locks(self) -> None:
        """Another program locks a few orders, or on SQLite the whole file."""
        if not self.stack.postgres:
            file = self.stack.data_dir / "db.sqlite3"
            with closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE")
                time.sleep(self.stall_s / 2)
            return
        with psycopg.connect(self.stack.postgres.url) as connection:
            connection.execute(
                "SELECT 1 FROM orders_totals ORDER BY settled_generation = generation, order_id "
                "LIMIT 5 FOR UPDATE SKIP LOCKED"
            )
            time.sleep(self.stall_s / 2)

    def freeze_worker(self) -> None:
        worker = self.chance.choice(self.workers)
        worker.freeze()
        time.sleep(self.stall_s * 0.8)
        worker.thaw()

    def kill_child(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.chance.choice(self.chance.choice(self.workers).children()).kill()

    def kill_worker(self) -> None:
        self.workers.pop(self.chance.randrange(2)).kill()
        self._linger()
        self.workers.append(self.stack.start_worker())

    def kill_web(self) -> None:
        self.web.kill()
        self.web = self.stack.start_web()

    def flush_redis(self) -> None:
        self.redis.primary.client.flushall()

    def lose_redis_keys(self) -> None:
        """Several times over, a third of the keys go, Celery's among them."""
        chance = random.Random(self.chance.random())
        for _ in range(5):
            time.sleep(0.3)
            for key in self.schedule.scan_iter(count=1000):
                if chance.random() < 1 / 3:
                    self.schedule.delete(key)

    def restart_redis(self) -> None:
        self.redis.primary.kill()
        self._linger()
        self._heal_redis()

    def freeze_redis(self) -> None:
        self.redis.primary.freeze()
        self._linger(longest_s=5)
        self._heal_redis()

    def fail_over_redis(self) -> None:
        self.redis.fail_over(silently=self.chance.random() < 0.5)
        self._heal_redis()

    def _heal_redis(self) -> None:
        self.redis.heal()
        self.schedule.connection_pool.disconnect()

    def fail_over_postgres(self) -> None:
        self.stack.wait_for_standby()
        self.stack.fail_over_postgres()
        self.stack.wait_for_standby()

    def restart_postgres(self) -> None:
        assert self.stack.postgres
        self.stack.postgres.restart()

    def kill_postgres(self) -> None:
        assert self.stack.postgres
        self.stack.postgres.kill()
        self._linger()
        self.stack.postgres.start()

    def _linger(self, longest_s: float = 2) -> None:
        time.sleep(self.chance.uniform(0.2, longest_s))
