"""A job's diagnostics: its chart points and its latest batches, each in a bounded ring."""

from typing import Any, NamedTuple

import orjson

from recalc.schedule.connection import try_script

POINT_EVERY_MS = 1900
POINTS_KEPT = 150


class Point(NamedTuple):
    """All but the time and the backlog are running totals."""

    at_ms: int
    touches: int
    computed: int
    backlog: int
    delays: int
    delay_sum_us: int


class Rings(NamedTuple):
    now_ms: int
    # Oldest first.
    points: list[Point]
    # Newest first.
    batches: list[dict[str, Any]]


def sample(job: str) -> None:
    """Any number of processes may call this as often as they like."""
    try_script("sample", job, POINT_EVERY_MS, POINTS_KEPT)


def read_rings(job: str, batches: int) -> Rings | None:
    answer = try_script("read_rings", job, batches)
    if not answer:
        return None
    now_ms, points, recent = answer
    parsed = [Point._make(map(int, point.split())) for point in reversed(points)]
    return Rings(now_ms, parsed, list(map(orjson.loads, recent)))
