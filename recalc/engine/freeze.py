"""Freezes results for good: compute with no lock, then lock, compare generations and freeze."""

from collections import Counter
from collections.abc import Collection, Mapping
from time import monotonic, sleep
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, F
from django.utils import timezone

from recalc.clock import now_ms
from recalc.engine.compute import Failure, Outcomes, compute
from recalc.engine.registry import RegisteredJob
from recalc.engine.report import Report
from recalc.engine.write import store
from recalc.errors import PermanentError
from recalc.sql import one_of
from recalc.sql.derived import RowState
from recalc.states import EXPIRES, Lane, Stage
from recalc.watching.inbox import changes, is_busy, rows_of

SEAL_PATIENCE_S = 3

Outcome = Mapping[str, Any] | Failure


class Evaluation(NamedTuple):
    generation: int
    outcome: Outcome
    inputs: Any


def evaluate(job: RegisteredJob, key: Any) -> Evaluation | None:
    for outcomes in compute(job, [key], Report(), pending_only=False):
        found: Mapping[Any, Outcome] = outcomes.results or outcomes.failures
        if key in found:
            return Evaluation(outcomes.rows[key].generation, found[key], outcomes.inputs.get(key))
    return None


def lock(job: RegisteredJob, keys: Collection[Any]) -> dict[Any, RowState]:
    """Each generation allows for the row's changes that are still in the inbox."""
    rows = job.rows.lock(keys)
    waiting = _undrained(job, keys)
    return {
        row.key: row if row.frozen else row._replace(generation=row.generation + waiting[row.key])
        for row in rows
    }


def seal(job: RegisteredJob, keys: Collection[Any]) -> bool:
    """Shut out the writers that triggers guard, once those under way have ended.

    It polls, since to wait in a lock's queue could deadlock with a writer of several rows.
    """
    source, derived = (
        rows_of(model).filter(one_of("pk", keys)).values_list("pk")
        for model in (job.rows.source, job.model)
    )
    give_up_at = monotonic() + SEAL_PATIENCE_S
    while monotonic() < give_up_at:
        with transaction.atomic():
            locked = (
                source.select_for_update(skip_locked=True, no_key=True),
                derived.select_for_update(skip_locked=True),
            )
            if all(len(rows) == len(keys) for rows in locked):
                return True
            transaction.set_rollback(True)
        sleep(0.01)
    return False


def holds(job: RegisteredJob, key: Any, evaluation: Evaluation) -> bool:
    """Whether a sealed row would still compute as it did."""
    outcome = evaluation.outcome
    expires = None if isinstance(outcome, Exception) else outcome.get(EXPIRES)
    if expires and expires <= timezone.now():
        return False
    [row] = job.rows.read([key])
    if row.generation == evaluation.generation and not is_busy():
        return True
    return bool(job.definition.load([key]).get(key) == evaluation.inputs)


def _undrained(job: RegisteredJob, keys: Collection[Any]) -> Counter[Any]:
    own = changes(job.name, Stage.NEW).filter(one_of("key", list(map(job.key_text, keys))))
    counts = own.values_list("key").annotate(Count("pk"))
    return Counter({job.rows.parse_key(key): count for key, count in counts})


def differs(job: RegisteredJob, key: Any, evaluation: Evaluation) -> bool:
    writer, (generation, outcome, _) = job.rows.writer, evaluation
    return isinstance(outcome, Exception) or bool(
        writer.compare([writer.encode(key, generation, outcome)])
    )


def freeze(job: RegisteredJob, given: Mapping[Any, Outcome | None]) -> dict[Any, int]:
    keys = set(given)
    job.rows.add_generations(_undrained(job, keys))
    generations, _ = job.rows.raise_generations(keys, Lane.LIVE, 0, 0)
    outcomes = Outcomes(now_ms(), {row.key: row for row in job.rows.read(keys)})
    for key, outcome in given.items():
        if isinstance(outcome, Exception):
            # Nothing runs a frozen row again, so any failure is for good.
            permanent = outcome if isinstance(outcome, PermanentError) else None
            outcomes.failures[key] = permanent or PermanentError(str(outcome))
        elif outcome is not None:
            outcomes.results[key] = outcome
    store(job, outcomes, keys)
    if kept := [key for key, outcome in given.items() if outcome is None]:
        job.model.objects.filter(pk__in=kept).update(settled_generation=F("generation"))
    job.rows.freeze(keys)
    transaction.on_commit(lambda: job.backlog.announce(keys, {}))
    return generations
