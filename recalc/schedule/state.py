"""Reads what Redis knows, for monitoring. Each reader returns `None` while Redis is down."""

from collections import Counter
from typing import NamedTuple

from redis import AuthenticationError, ResponseError

from recalc.schedule.connection import breaker, try_script


class Fleet(NamedTuple):
    workers: int
    slots: int
    busy: int
    app_counters: Counter[str]


class JobSchedule(NamedTuple):
    pending: int
    ready: int
    queued: int
    running: int
    counters: Counter[str]


def read_fleet() -> Fleet | None:
    answer = try_script("read_fleet")
    return Fleet._make([*answer[:-1], _counters(answer[-1])]) if answer else None


def read_job(job: str) -> JobSchedule | None:
    answer = try_script("read_job", job)
    return JobSchedule._make([*answer[:-1], _counters(answer[-1])]) if answer else None


def read_eviction_policy() -> str | None:
    """Empty unless Redis evicts keys."""
    policy: str | None = try_script("read_eviction")
    return policy


def last_refusal() -> str:
    """What Redis said when a reader last failed; empty if it did not answer at all."""
    error = breaker.last_error
    answered = isinstance(error, ResponseError | AuthenticationError)
    return str(error).partition(" script: ")[0].rstrip(".") if answered else ""


def _counters(flat: list[str]) -> Counter[str]:
    return Counter(dict(zip(flat[::2], map(int, flat[1::2]), strict=True)))
