"""Stores a round's outcomes: one transaction, unless a row is locked or cannot be stored."""

import random
from collections.abc import Collection
from time import monotonic
from typing import TYPE_CHECKING, Any

from django.db import OperationalError, connection, transaction

from recalc.clock import now_ms
from recalc.computing import DATABASE_DOWN, Failure, Round
from recalc.errors import PermanentError
from recalc.report import Report
from recalc.sql.statement import Row
from recalc.states import Lane

if TYPE_CHECKING:
    from recalc.job import Job

LOCK_TIMEOUT_MS = 200
# After this long spent on locked rows, the rest are left to their next touch or the sweeper.
LOCKED_ROWS_BUDGET_S = 1.0
MAX_ERROR_LENGTH = 1000
_LOCK_NOT_AVAILABLE = "55P03"


def write(job: "Job[Any]", round_: Round, report: Report) -> None:
    locked = _write_isolating(job, round_, [*round_.results, *round_.failures], report, wait=False)
    give_up_at = monotonic() + LOCKED_ROWS_BUDGET_S
    for key in locked:
        # Waiting in the lock's queue, where a plain requeue could miss a busy row for ever.
        if monotonic() > give_up_at or _write_isolating(job, round_, [key], report, wait=True):
            report.counts["deferred"] += 1


def store(job: "Job[Any]", round_: Round, keys: Collection[Any]) -> tuple[list[Row], list[Row]]:
    """Write outcomes to rows that are already locked. Returns those settled, and those failed."""
    outcomes, standings = job.rows.outcomes, round_.standings
    results = [
        outcomes.encode(key, standings[key].generation, result)
        for key, result in round_.results.items()
        if key in keys
    ]
    failures = [
        (key, standings[key].generation, *_describe(job, failure, standings[key].attempts))
        for key, failure in round_.failures.items()
        if key in keys
    ]
    return outcomes.settle(results, round_.read_at_ms), outcomes.fail(failures)


def _write_isolating(
    job: "Job[Any]", round_: Round, keys: list[Any], report: Report, *, wait: bool
) -> list[Any]:
    """Halve the rows until one that cannot be stored is alone. Returns the keys found locked."""
    try:
        return _write(job, round_, keys, report, wait=wait) if keys else []
    except DATABASE_DOWN as error:
        if isinstance(error, OperationalError) and _is_lock_timeout(error):
            return keys
        raise
    except Exception as error:
        if len(keys) > 1:
            halves = keys[: len(keys) // 2], keys[len(keys) // 2 :]
            return [
                key
                for half in halves
                for key in _write_isolating(job, round_, half, report, wait=wait)
            ]
        if keys[0] not in round_.results:
            raise
        del round_.results[keys[0]]
        message = f"The result could not be stored. {type(error).__name__}: {error}"
        round_.failures[keys[0]] = PermanentError(message, "unstorable")
        return _write_isolating(job, round_, keys, report, wait=wait)


def _write(
    job: "Job[Any]", round_: Round, keys: list[Any], report: Report, *, wait: bool
) -> list[Any]:
    with transaction.atomic():
        if wait:
            _limit_lock_wait()
            held = {row.key for row in job.rows.lock(keys)}
        else:
            held = job.rows.lock_free(keys)
        settled, failed = store(job, round_, held)
        newly_settled = [key for key, changed in settled if changed]
        newly_parked = [key for key, changed in failed if changed]
        if newly_settled or newly_parked:
            job.on_change(newly_settled, newly_parked)

    parked = sum(isinstance(round_.failures[key], PermanentError) for key, _ in failed)
    report.counts.update(
        settled=len(settled),
        parked=parked,
        retried=len(failed) - parked,
        fenced=len(held) - len(settled) - len(failed),
    )
    now, standings = now_ms(), round_.standings
    report.delays_ms += [
        now - standings[key].stale_since_ms
        for key, _ in settled
        if standings[key].lane == Lane.LIVE
    ]
    # After a wait, a row that is still not held has been deleted.
    return [] if wait else [key for key in keys if key not in held]


def storable(message: str) -> str:
    """Neither database stores a NUL or half a surrogate pair."""
    return message[:MAX_ERROR_LENGTH].replace("\0", "").encode(errors="replace").decode()


def _describe(job: "Job[Any]", failure: Failure, attempts: int) -> Row:
    message = storable(str(failure))
    if isinstance(failure, PermanentError):
        return message, failure.code, failure.details, None
    ceiling = min(job.policy.retry_max_ms, job.policy.retry_base_ms << min(attempts, 32))
    return message, "transient", None, now_ms() + random.randint(ceiling // 2, ceiling)


def _limit_lock_wait() -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS}")


def _is_lock_timeout(error: OperationalError) -> bool:
    return getattr(error.__cause__, "sqlstate", None) == _LOCK_NOT_AVAILABLE
