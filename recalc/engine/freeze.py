"""Freezes results for good: compute with no lock, then lock, compare generations and freeze."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import F

from recalc.clock import now_ms
from recalc.engine.compute import Failure, Outcomes, compute
from recalc.engine.registry import RegisteredJob
from recalc.engine.write import store
from recalc.errors import PermanentError
from recalc.report import Report
from recalc.states import Lane

Outcome = Mapping[str, Any] | Failure


class Evaluation(NamedTuple):
    generation: int
    outcome: Outcome


def evaluate(job: RegisteredJob, key: Any) -> Evaluation | None:
    for outcomes in compute(job, [key], Report(), pending_only=False):
        found: Mapping[Any, Outcome] = outcomes.results or outcomes.failures
        if key in found:
            return Evaluation(outcomes.rows[key].generation, found[key])
    return None


def differs(job: RegisteredJob, key: Any, evaluation: Evaluation) -> bool:
    writer, (generation, outcome) = job.rows.writer, evaluation
    return isinstance(outcome, Exception) or bool(
        writer.compare([writer.encode(key, generation, outcome)])
    )


def freeze(job: RegisteredJob, given: Mapping[Any, Outcome | None]) -> dict[Any, int]:
    keys = set(given)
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
