"""Runs or revives rows from the calling process, with no worker and no waiting."""

from collections.abc import Collection, Iterator
from math import inf
from typing import TYPE_CHECKING, Any

from django.db import models, transaction

from recalc import runner
from recalc.registry import chores
from recalc.report import Report

if TYPE_CHECKING:
    from recalc.job import Job


def flush(job: "Job[Any]") -> Report:
    """Run each stale row once, now. Its entry in Redis then finds nothing left to do."""
    finish_feeding(job)
    total = Report()
    for keys in key_pages(job.model.objects.stale(), job.policy.batch_size):
        report = runner.run(job, keys)
        job.backlog.announce(keys, report.increments())
        total.counts += report.counts
    return total


def finish_feeding(job: "Job[Any]") -> None:
    """Run to their end the chores that still have rows of this job to touch."""
    for chore in chores.values():
        while chore.feeds == job.name and chore.step():
            pass


def retry(job: "Job[Any]", keys: Collection[Any] | None = None, *, limit: float = inf) -> int:
    """Revive the parked rows, or those among `keys`, until `limit` is passed. Returns how many."""
    parked = job.model.objects.parked()
    if keys is not None:
        parked = parked.filter(pk__in=keys)
    revived = 0
    for page in key_pages(parked, 2 * job.policy.batch_size):
        with transaction.atomic():
            revived += len(job.touch_many(page, hurry=True, skip_frozen=True))
        if revived >= limit:
            break
    return revived


def key_pages(rows: models.QuerySet[Any], size: int) -> Iterator[list[Any]]:
    """Yield the rows' primary keys in ascending pages, each from a query of its own."""
    keys = rows.order_by("pk").values_list("pk", flat=True)
    page = list(keys[:size])
    while page:
        yield page
        page = list(keys.filter(pk__gt=page[-1])[:size])
