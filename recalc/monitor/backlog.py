"""What the database says of a job's backlog. Each query reads a bounded part of a partial index."""

from dataclasses import dataclass
from functools import cache, partial

import sqlalchemy as sa
from django.db import connection

from recalc.clock import now_ms
from recalc.engine.registry import RegisteredJob
from recalc.monitor.findings import COUNT_LIMIT
from recalc.sql import Statement, snapshot
from recalc.sql.constructs import is_false, where
from recalc.sql.derived import DerivedRows
from recalc.states import FAILED, Lane

MAX_CAUSES = 10


@dataclass(frozen=True)
class LaneBacklog:
    stale: int
    oldest_s: float
    # Of the pending rows, those whose last run failed for a transient reason; and one such reason.
    retrying: int
    retry_cause: str | None


@dataclass(frozen=True)
class Cause:
    code: str
    message: str
    count: int
    example: str


@dataclass(frozen=True)
class StoredBacklog:
    live: LaneBacklog
    bulk: LaneBacklog
    parked: int
    # The commonest first.
    parked_causes: list[Cause]


def read_stored(job: RegisteredJob) -> StoredBacklog:
    read_lane, read_parked = _statements(job.rows)
    lanes = []
    with snapshot():
        _keep_to_index_order()
        found = [read_lane(lane=lane.value)[0] for lane in Lane]
    for stale, since_ms, retrying, cause in found:
        oldest_s = max(0, now_ms() - since_ms) / 1000 if stale else 0
        lanes.append(LaneBacklog(stale, oldest_s, retrying, cause))
    groups = read_parked()
    causes = [
        Cause(code, message, count, str(job.rows.parse_key(example)))
        for code, message, count, example, _ in groups
    ]
    return StoredBacklog(
        lanes[Lane.LIVE], lanes[Lane.BULK], int(groups[0][-1]) if groups else 0, causes
    )


def _keep_to_index_order() -> None:
    """PostgreSQL underestimates the pending rows, and may then read and sort them all."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL enable_sort = off")


@cache
def _statements(rows: DerivedRows) -> tuple[Statement, Statement]:
    return Statement(partial(_build_lane, rows)), Statement(partial(_build_parked, rows))


def _build_lane(rows: DerivedRows) -> sa.ClauseElement:
    row = rows.table.c
    cause = sa.case((row.attempts > 0, row.error)).label("cause")
    first = (
        sa.select(row.stale_since_ms, cause)
        .where(rows.is_pending, row.lane == sa.bindparam("lane"))
        .order_by(row.not_before_ms)
        .limit(COUNT_LIMIT)
        .subquery()
        .c
    )
    count, least = sa.func.count, sa.func.min
    return sa.select(count(), least(first.stale_since_ms), count(first.cause), least(first.cause))


def _build_parked(rows: DerivedRows) -> sa.ClauseElement:
    row = rows.table.c
    first = (
        # As text, since PostgreSQL has no `min` of UUIDs.
        sa.select(row.error_code, row.error, sa.cast(rows.key, sa.Text).label("example"))
        .where(where(FAILED, rows.table), is_false(row.frozen))
        .order_by(rows.key)
        .limit(COUNT_LIMIT)
        .subquery()
        .c
    )
    count = sa.func.count()
    cause = first.error_code, first.error
    return (
        sa.select(*cause, count, sa.func.min(first.example), sa.func.sum(count).over())
        .group_by(*cause)
        .order_by(count.desc(), first.error)
        .limit(MAX_CAUSES)
    )
