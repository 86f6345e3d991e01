"""Reads what Redis knows, for monitoring. Each reader returns `None` while Redis is down."""

from collections import Counter
from typing import NamedTuple

from recalc.schedule.connection import try_script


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


def _counters(flat: list[str]) -> Counter[str]:
    return Counter(dict(zip(flat[::2], map(int, flat[1::2]), strict=True)))
