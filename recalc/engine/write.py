"""Stores a snapshot's outcomes: one transaction, unless a row is locked or cannot be stored."""

from collections.abc import Collection
from itertools import chain
from time import monotonic
from typing import Any

from django.db import OperationalError, connection

from recalc.clock import now_ms, retry_at_ms
from recalc.engine.compute import Failure, Outcomes
from recalc.engine.isolate import isolate
from recalc.engine.registry import RegisteredJob
from recalc.errors import PermanentError
from recalc.outages import LOCK_TIMEOUT, sqlstate
from recalc.report import Report
from recalc.sql.statement import Row
from recalc.sql.transactions import brief_transaction
from recalc.states import Lane

LOCK_TIMEOUT_MS = 200
# After this long spent on locked rows, the rest are left to their next touch or the sweeper.
LOCKED_ROWS_BUDGET_S = 1.0
MAX_ERROR_LENGTH = 1000


def write(job: RegisteredJob, outcomes: Outcomes, report: Report) -> None:
    locked = _write_isolating(
        job, outcomes, [*outcomes.results, *outcomes.failures], report, wait=False
    )
    give_up_at = monotonic() + LOCKED_ROWS_BUDGET_S
    for key in locked:
        # Waiting in the lock's queue, where a plain requeue could miss a busy row for ever.
        if monotonic() > give_up_at or _write_isolating(job, outcomes, [key], report, wait=True):
            report.counts["deferred"] += 1


def store(
    job: RegisteredJob, outcomes: Outcomes, keys: Collection[Any]
) -> tuple[list[Row], list[Row]]:
    """Write outcomes to rows that are already locked. Returns those settled, and those failed."""
    writer, rows = job.rows.writer, outcomes.rows
    results = [
        writer.encode(key, rows[key].generation, result)
        for key, result in outcomes.results.items()
        if key in keys
    ]
    failures = [
        (key, rows[key].generation, *_describe(job, failure, rows[key].attempts))
        for key, failure in outcomes.failures.items()
        if key in keys
    ]
    return writer.settle(results, outcomes.read_at_ms), writer.fail(failures)


def _write_isolating(
    job: RegisteredJob, outcomes: Outcomes, keys: list[Any], report: Report, *, wait: bool
) -> list[Any]:
    """A row whose result cannot be stored fails alone. Returns the keys found locked."""

    def attempt(some: list[Any]) -> list[Any]:
        try:
            return _write(job, outcomes, some, report, wait=wait)
        except OperationalError as error:
            if sqlstate(error) != LOCK_TIMEOUT:
                raise
            return some

    def fail(key: Any, error: Exception) -> list[Any]:
        if outcomes.results.pop(key, None) is None:
            raise error
        outcomes.failures[key] = unstorable(error)
        return attempt([key])

    return list(chain.from_iterable(isolate(keys, attempt, fail))) if keys else []


def unstorable(error: Exception) -> PermanentError:
    message = f"The result could not be stored. {type(error).__name__}: {error}"
    return PermanentError(message, "unstorable")


def _write(
    job: RegisteredJob, outcomes: Outcomes, keys: list[Any], report: Report, *, wait: bool
) -> list[Any]:
    with brief_transaction():
        if wait:
            _limit_lock_wait()
            held = {row.key for row in job.rows.lock(keys)}
        else:
            held = job.rows.try_lock(keys)
        settled, failed = store(job, outcomes, held)
        newly_settled = [key for key, changed in settled if changed]
        newly_parked = [key for key, changed in failed if changed]
        if newly_settled or newly_parked:
            job.definition.on_change(newly_settled, newly_parked)

    parked = sum(isinstance(outcomes.failures[key], PermanentError) for key, _ in failed)
    report.counts.update(
        settled=len(settled),
        parked=parked,
        retried=len(failed) - parked,
        fenced=len(held) - len(settled) - len(failed),
    )
    now, rows = now_ms(), outcomes.rows
    report.delays_ms += [
        now - rows[key].stale_since_ms for key, _ in settled if rows[key].lane == Lane.LIVE
    ]
    # After a wait, a row that is still not held has been deleted.
    return [] if wait else [key for key in keys if key not in held]


def storable(message: str) -> str:
    """Neither database stores a NUL or half a surrogate pair."""
    return message[:MAX_ERROR_LENGTH].replace("\0", "").encode(errors="replace").decode()


def _describe(job: RegisteredJob, failure: Failure, attempts: int) -> Row:
    message = storable(str(failure))
    if isinstance(failure, PermanentError):
        return message, failure.code, failure.details, None
    retry_ms = retry_at_ms(attempts, job.policy.retry_base_ms, job.policy.retry_max_ms)
    return message, "transient", None, retry_ms


def _limit_lock_wait() -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS}")
