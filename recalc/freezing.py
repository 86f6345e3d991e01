"""Freezes results for good: compute with no lock, then lock, compare generations and freeze."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import F

from recalc.computing import Round, rounds
from recalc.errors import PermanentError
from recalc.report import Report
from recalc.states import Lane
from recalc.writing import store

if TYPE_CHECKING:
    from recalc.job import Job


def evaluate(job: "Job[Any]", key: Any) -> Round | None:
    """Compute one row afresh, stale or not, and write nothing. `None` if missing or frozen."""
    return next(rounds(job, [key], Report(), stale_only=False), None)


def freeze(job: "Job[Any]", keys: Collection[Any], round_: Round | None) -> None:
    """Freeze rows under a new generation. `on_change` is not called.

    The caller holds the rows' locks, and has seen that their generations are those in `round_`.
    With no round, the rows must be current, and their stored results stand.
    """
    generations, _ = job.rows.raise_generations(set(keys), Lane.LIVE, 0, 0)
    if round_ is None:
        job.model.objects.filter(pk__in=keys).update(settled_generation=F("generation"))
    else:
        final = replace(
            round_,
            standings={
                key: round_.standings[key]._replace(generation=generation)
                for key, generation in generations.items()
            },
            # Nothing runs a frozen row again, so any failure is for good.
            failures={
                key: error if isinstance(error, PermanentError) else PermanentError(str(error))
                for key, error in round_.failures.items()
            },
        )
        store(job, final, generations)
    job.rows.freeze(keys)
    transaction.on_commit(lambda: job.backlog.announce(keys, {}))
