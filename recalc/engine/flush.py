"""Runs or retries rows from the calling process, with no worker and no waiting."""

from collections.abc import Collection, Iterator
from math import inf
from typing import Any

from django.db import models

from recalc.engine.drain import drain_all
from recalc.engine.registry import RegisteredJob
from recalc.engine.report import Report
from recalc.engine.run import run_rows
from recalc.engine.touch import touch
from recalc.sql.transactions import brief_transaction


def flush(job: RegisteredJob) -> Report:
    """Run each pending row once, now. Its entry in Redis then finds nothing left to do."""
    drain_all(job)
    total = Report()
    for keys in key_pages(job.model.objects.pending(), job.policy.batch_size):
        report = run_rows(job, keys)
        job.backlog.announce(keys, report.increments())
        total.counts += report.counts
    return total


def retry(job: RegisteredJob, keys: Collection[Any] | None = None, *, limit: float = inf) -> int:
    """Retry the failed rows, or those among `keys`, until `limit` is passed. Returns how many."""
    parked = job.model.objects.failed()
    if keys is not None:
        parked = parked.filter(pk__in=keys)
    retried = 0
    for page in key_pages(parked, 2 * job.policy.batch_size):
        with brief_transaction():
            retried += len(touch(job, page, hurry=True, skip_frozen=True))
        if retried >= limit:
            break
    return retried


def key_pages(rows: models.QuerySet[Any], size: int) -> Iterator[list[Any]]:
    """Yield the rows' primary keys in ascending pages, each from a query of its own."""
    keys = rows.order_by("pk").values_list("pk", flat=True)
    page = list(keys[:size])
    while page:
        yield page
        page = list(keys.filter(pk__gt=page[-1])[:size])
