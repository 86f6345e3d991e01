"""Computes and stores one row now, in the caller's transaction if there is one."""

from typing import Any

from django.db import transaction

from recalc.compat.django import reading_the_primary
from recalc.engine import drain
from recalc.engine.compute import Failure, compute
from recalc.engine.registry import RegisteredJob
from recalc.engine.report import Report
from recalc.engine.state import in_state
from recalc.engine.touch import touch
from recalc.engine.write import write
from recalc.errors import PermanentError
from recalc.states import State
from recalc.watching.inbox import is_busy, rows_of


def refresh(job: RegisteredJob, key: Any) -> dict[str, Any]:
    writer = job.rows.writer
    with reading_the_primary(), transaction.atomic():
        failure = _refresh(job, key)
        stored = rows_of(writer.results_model).values(*writer.result_fields).get(pk=key)
    if failure:
        raise failure
    return dict(stored)


def _refresh(job: RegisteredJob, key: Any) -> Failure | None:
    """The values that it depends on come first. Returns any failure."""
    source = job.rows.source
    if not rows_of(source).filter(pk=key).select_for_update(no_key=True).values_list("pk"):
        raise source.DoesNotExist(f"There is no {source._meta.verbose_name} {key}.")  # type: ignore[attr-defined]
    for watch, other in job.upstream():
        read = rows_of(other.rows.source).filter(pk__in=watch.rows_read(source, key).values("pk"))
        for other_key in (
            read.exclude(in_state(other, State.CURRENT)).order_by("pk").values_list("pk", flat=True)
        ):
            if failure := _refresh(other, other_key):
                return PermanentError(f"{other.name} failed for the key {other_key}. {failure}")
    touch(job, [key], hurry=True, skip_frozen=True)
    if is_busy():
        drain.follow(job)
        drain.absorb(job, key)
    report = Report()
    failure = None
    for outcomes in compute(job, [key], report):
        write(job, outcomes, report)
        failure = outcomes.failures.get(key)
        if outcomes.superseded:
            touch(job, [key], skip_frozen=True)  # for a worker that has the new formula
    transaction.on_commit(lambda: job.backlog.announce([key], report.increments()))
    return failure
