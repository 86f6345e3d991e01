"""Stores a snapshot's outcomes: one transaction, unless a row is locked or cannot be stored."""

from collections.abc import Collection
from itertools import chain
from time import monotonic
from typing import Any

from django.db import OperationalError, connection, transaction

from recalc.clock import now_ms, retry_at_ms
from recalc.compat.django import reading_the_primary
from recalc.engine.compute import NOTHING, Failure, Outcomes
from recalc.engine.failures import report_failure
from recalc.engine.isolate import isolate
from recalc.engine.registry import RegisteredJob
from recalc.engine.report import Report
from recalc.errors import PermanentError, TransientError
from recalc.outages import LOCK_TIMEOUT, sqlstate
from recalc.sql import one_of
from recalc.sql.statement import Row
from recalc.sql.transactions import brief_transaction
from recalc.states import EXPIRES, Lane
from recalc.watching.inbox import expire, rows_of, unwatched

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
    settled = writer.settle(results, outcomes.read_at_ms)
    if not job.has_own_model:
        settled = _store_in_source(job, outcomes, results, settled)
    failed = writer.fail(failures)
    expiring = {key: outcomes.results[key].get(EXPIRES) for key, _ in settled}
    expiring |= {key: getattr(outcomes.failures[key], "expires", None) for key, _ in failed}
    # A result already allows for a moment before its snapshot, and would give that moment again.
    ahead = {
        k: at for k, at in expiring.items() if at and at.timestamp() * 1000 >= outcomes.read_at_ms
    }
    if ahead:
        expire(job.name, {job.key_text(key): at for key, at in ahead.items()})
    return settled, failed


def _store_in_source(
    job: RegisteredJob, outcomes: Outcomes, results: list[Row], settled: list[Row]
) -> list[Row]:
    gone = {key for key, _ in settled if outcomes.results[key] is NOTHING}
    if gone:
        job.rows.delete(gone, only_current=True)
    changed = set()
    if passed := {key for key, _ in settled} - gone:
        # The job's own triggers watch these columns, to put right what anyone else writes there.
        with unwatched(job.name):
            changed = job.rows.writer.write_columns([row for row in results if row[0] in passed])
    return [(key, key in changed or (is_first and key in passed)) for key, is_first in settled]


def _write_isolating(
    job: RegisteredJob, outcomes: Outcomes, keys: list[Any], report: Report, *, wait: bool
) -> list[Any]:
    """A row whose result cannot be stored fails alone. Returns the keys found locked."""

    def attempt(some: list[Any], *, notify: bool = True) -> list[Any]:
        try:
            return _write(job, outcomes, some, report, wait=wait, notify=notify)
        except OperationalError as error:
            if sqlstate(error) != LOCK_TIMEOUT:
                raise
            return some

    def fail(key: Any, error: Exception) -> list[Any]:
        report_failure(job.name, key, error)
        outcomes.results.pop(key, None)
        outcomes.failures[key] = unstorable(error)
        # If `on_change` is what raises, it may do so for the failure too.
        [locked] = isolate([key], attempt, lambda *_: attempt([key], notify=False))
        return locked

    return list(chain.from_iterable(isolate(keys, attempt, fail))) if keys else []


def unstorable(error: Exception) -> PermanentError:
    message = f"The result could not be stored. {type(error).__name__}: {error}"
    return PermanentError(message, "unstorable")


def _write(
    job: RegisteredJob,
    outcomes: Outcomes,
    keys: list[Any],
    report: Report,
    *,
    wait: bool,
    notify: bool,
) -> list[Any]:
    outermost = not connection.in_atomic_block
    with reading_the_primary(), brief_transaction() if wait else transaction.atomic():
        held = _lock(job, keys, wait=wait, briefly=outermost)
        settled, failed = store(job, outcomes, held)
        newly_settled = [key for key, changed in settled if changed]
        newly_parked = [key for key, changed in failed if changed]
        if notify and (newly_settled or newly_parked):
            job.definition.on_change(newly_settled, newly_parked)
        if notify and (edited := _edited_to_no_effect(outcomes, [*settled, *failed])):
            job.definition.on_edit(edited)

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


def _edited_to_no_effect(outcomes: Outcomes, written: list[Row]) -> list[Any]:
    """A row that is to be retried has its turn when it ends."""
    return [
        key
        for key, changed in written
        if not changed
        and outcomes.rows[key].edited
        and not isinstance(outcomes.failures.get(key), TransientError)
    ]


def _lock(job: RegisteredJob, keys: list[Any], *, wait: bool, briefly: bool) -> set[Any]:
    if wait:
        _limit_lock_wait()
        held = {row.key for row in job.rows.lock(keys)}
    else:
        held = job.rows.try_lock(keys, briefly=briefly)
    if not job.columns:
        return held
    source = rows_of(job.rows.writer.results_model).order_by().values_list("pk", flat=True)
    locking = source.select_for_update(skip_locked=not wait, no_key=True)
    missing = held.difference(locking.filter(one_of("pk", held)))
    return held.difference(source.filter(one_of("pk", missing)))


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
