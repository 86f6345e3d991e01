"""Redis clients with deadlines, and the Lua scripts."""

import logging
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from time import monotonic
from typing import Any, TypeVar

from django.conf import settings
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

from recalc.schedule.address import Address

logger = logging.getLogger("recalc")

T = TypeVar("T")

ScheduleDown = RedisError

REQUEST_TIMEOUT_S = 0.5
WORKER_TIMEOUT_S = 3.0
REST_S = 2.0


@cache
def client(timeout_s: float = WORKER_TIMEOUT_S) -> Redis:
    return Address.parse(settings.RECALC_REDIS_URL).client(
        socket_timeout=timeout_s,
        socket_connect_timeout=timeout_s,
        retry=Retry(NoBackoff(), 0),
        decode_responses=True,
        protocol=2,
    )


@cache
def _script(name: str, timeout_s: float) -> Script:
    folder = files(__package__) / "lua"
    source = "\n".join((folder / f"{part}.lua").read_text("utf-8") for part in ("prelude", name))
    return client(timeout_s).register_script(source)


def run_script(name: str, *args: str | int, timeout_s: float = WORKER_TIMEOUT_S) -> Any:
    """Run `lua/NAME.lua`. Raises `ScheduleDown`."""
    return _script(name, timeout_s)(args=args)


class _Breaker:
    """Leaves Redis alone after an error, so that only an occasional probe pays the timeout."""

    def __init__(self) -> None:
        self.rest_until = 0.0
        self.last_error: RedisError | None = None

    def attempt(self, call: Callable[[], T], fallback: T) -> T:
        if self.rest_until:
            if monotonic() < self.rest_until:
                return fallback
            # The other threads keep resting while this one probes.
            self.rest_until = monotonic() + REST_S
        try:
            result = call()
        except RedisError as error:
            if not self.rest_until:
                logger.warning("Redis is unavailable, so the sweeper will catch up: %s", error)
            self.rest_until, self.last_error = monotonic() + REST_S, error
            return fallback
        self.rest_until = 0.0
        return result


breaker = _Breaker()


def try_script(name: str, *args: str | int, fallback: Any = None) -> Any:
    """Run a script for a request, which must not fail or stall when Redis does."""
    return breaker.attempt(lambda: run_script(name, *args, timeout_s=REQUEST_TIMEOUT_S), fallback)
