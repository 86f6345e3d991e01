"""The faults. Each breaks something, leaves it broken for a moment, and starts it again."""

import random
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from tests.support.stack import Stack


class Cluster:
    """A web server and two worker nodes."""

    def __init__(self, stack: Stack, chance: random.Random) -> None:
        self.stack = stack
        self.chance = chance
        self.web = stack.start_web()
        self.workers = [stack.start_worker(), stack.start_worker()]

    def faults(self) -> list[Callable[[], None]]:
        processes = [self.kill_child, self.kill_worker, self.kill_web]
        redis = [self.flush_redis, self.restart_redis, self.freeze_redis]
        postgres = [self.restart_postgres, self.kill_postgres] if self.stack.postgres else []
        return processes + redis + postgres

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
        self.stack.redis.client.flushall()

    def restart_redis(self) -> None:
        self.stack.redis.kill()
        self._linger()
        self.stack.redis.start()

    def freeze_redis(self) -> None:
        self.stack.redis.freeze()
        self._linger(longest_s=5)
        self.stack.redis.thaw()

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
